/* Ordering one certificate from the operator's ACME server, through uacme. For fibers. */
#pragma once

#include "apps/apps.h"

struct acme_order {
    const char *hostname;
    struct str account; /* its key, in PEM */
    /* Has the gateway answer tls-alpn-01 with this key and certificate. */
    int (*publish)(struct acme_order *order, struct str pem, struct error *error);
};

/* Appends a new key and its chain, in PEM. */
int acme_issue(struct buf *out, struct acme_order *order, struct error *error);

/* Removes what a killed Host's orders have left. */
void acme_start(void);
