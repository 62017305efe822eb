/* What ACME has given for claimed host names. */
#pragma once

#include "base/str.h"
#include "store/store.h"

struct certificate_row {
    const char *hostname;
    struct str sealed;         /* the key and the chain; empty if there is none yet */
    int64_t renew_at, expires; /* 0 likewise */
    struct str challenge;      /* the same for the CA's test, while an order is under way */
};

/* A name without a row gets an empty one. */
struct certificate_row store_get_certificate(struct txn *txn, const char *hostname);
void store_put_certificate(struct txn *txn, const struct certificate_row *row);
void store_drop_certificate(struct txn *txn, const char *hostname);
