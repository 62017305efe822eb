/* A Form as its author keeps it: a folder with a descriptor and a specification. */
#pragma once

#include "cli/form/contract.h"

/* A zeroed one is empty. */
struct source {
    struct contract contract;
    struct buf specification, html;
};

#define AUTO_SOURCE CLEANUP(source_free) struct source

/* lint.c: reads and checks it. If it has problems, prints them all and fails. */
int source_load(struct source *out, struct session *session, const char *folder);
void source_free(struct source *source);

/* What keeps a URL from being the fixed address of one version on a static site, or NULL. */
const char *url_fault(const char *url);
