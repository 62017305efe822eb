/* What a plan can tell of a Resource's Space and name. */
#pragma once

#include "provider/wish.h"

/* The state has a Resource of this name, so the tool may destroy that to make room. */
void names_hold(struct provider *provider, const struct values *state);

/* Call it once for each instance. Reports one that wants the same name as an earlier one. */
int names_claim(struct rpc *rpc, const struct wish *wish);

/* Reports a Space that the Host lacks, or hides from this token. */
int names_check_space(struct rpc *rpc, const char *space);

/*
 * Warns of a name that neither the state nor the journal accounts for. That cannot be an error:
 * the tool plans in no order, and may yet show us a Resource of that name which it will destroy.
 */
void names_warn_if_taken(struct rpc *rpc, const struct wish *wish);

/* `reason`, and then how to import the Resource that has the name. To free. */
char *names_import_advice(const struct wish *wish, const char *reason);
