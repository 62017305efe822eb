/* What an Endpoint and a custom domain share: a claimed host name, with its route and its TLS. */
#pragma once

#include "forms/edge.h"

/* For any action. `hostname` counts only for a create, and is free. */
void address_apply(struct txn *txn, const struct form_change *change, const char *hostname,
                   struct outcome *outcome);
/* Orders the certificate, where that has given no verdict. */
void address_perform(const struct edge_call *call, struct outcome *outcome);
