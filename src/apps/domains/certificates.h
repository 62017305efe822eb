/*
 * The certificates of claimed host names, and with them `tlsReady`.
 *
 * 1. A name that the operator's files cover needs nothing else. Any other gets its own by ACME.
 * 2. That one is sealed in the store, as is the answer to its challenge, so every node has both.
 * 3. The first is ordered by the Resource's Operation, and later ones by its duty.
 */
#pragma once

#include "apps/duties.h"
#include "net/credential.h"

/* certificates.c: for any thread. */

extern const struct duty_kind renewal_duty;

/* "files", "acme", or NULL if the name has no way to a certificate. */
const char *certificate_source(const char *hostname);
/* Whether the gateway has a valid one for the name. */
bool certificate_is_ready(struct txn *txn, const char *hostname);
/* In a write: sets the Resource's `tlsReady`, and its duty. True if it needs an order now. */
bool certificate_settle(struct txn *txn, const char *uid, const char *hostname);
/* In a write: forgets the name's certificate, and ends any renewal. */
void certificate_discard(struct txn *txn, const char *uid, const char *hostname);
/* From the main thread, at the start and after tls_refresh(): settles what that has changed. */
void certificates_review(void);

/* Opens a column of store/certificates.h, or returns NULL. */
struct credential *credential_unseal(const char *hostname, struct str sealed);

/* order.c */

struct order {
    const char *uid, *hostname;
    /* In a write: whether this is still the one that may act for the name. */
    bool (*stands)(struct txn *txn, const void *context);
    const void *context;

    enum {
        ORDER_DONE,
        ORDER_FAILED,
        ORDER_UNSETTLED /* the Host is stopping, its store is away, or another has taken over */
    } result;
    struct error error;
};

/* A fiber's routine: gets a certificate, stores it and settles the Resource. */
void order_place(void *order);

/* In a write: counts a first order against the Space. Returns 0, or else when it will have room. */
int64_t order_charge(struct txn *txn, const char *space);

extern struct order_counts {
    _Atomic uint64_t begun, failed;
} orders;

#define CERTIFICATE_SEAL "certificate"
