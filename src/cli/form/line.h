/* The versions of one Form that a ledger holds, and whether another fits among them. */
#pragma once

#include "cli/form/contract.h"
#include "cli/form/ledger.h"

/* A package's identity, GROUP/Kind@VERSION; to be freed. */
char *line_package_id(const struct contract *package);
/* The identity of a file that is published beside a Form's page; to be freed. */
char *line_part_id(const char *url, const char *name);

/* Loads what `entry` records into `old`. Prints why, and fails, unless `own` may follow it. */
int line_check_after(struct contract *old, const struct book *ledger, const json_t *entry,
                     const struct contract *own);
/* Checks `own` against the nearest version on each side. Loads the one below, if there is one. */
int line_check(struct contract *below, const struct book *ledger, const struct contract *own);
