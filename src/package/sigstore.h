/*
 * The parts of one bundle's verification, private to this folder. One rule runs through them:
 * evidence from a log or an authority that the root does not name counts for nothing, and evidence
 * from one that it names must be right.
 */
#pragma once

#include "package/der.h"

#include <gnutls/abstract.h>
#include <gnutls/x509.h>

/* Seconds since 1970, both ends included. It is empty while `first` is above `last`. */
struct period {
    int64_t first, last;
};

struct evidence {
    const json_t *root, *material;
    struct hash subject;
    struct str signature, certificate;
    struct period signed_at; /* from the earliest trusted time to the latest */
    struct pool pool;
    struct error *error;
};

static inline gnutls_datum_t *datum_set(gnutls_datum_t *datum, struct str bytes)
{
    *datum = (gnutls_datum_t){(unsigned char *)bytes.ptr, (unsigned)bytes.len};
    return datum;
}

#define DATUM(bytes) datum_set(&(gnutls_datum_t){0}, bytes)

static inline struct str datum_str(gnutls_datum_t datum)
{
    return (struct str){(const char *)datum.data, datum.size};
}

static inline void evidence_add_time(struct evidence *e, int64_t time)
{
    e->signed_at.first = time < e->signed_at.first ? time : e->signed_at.first;
    e->signed_at.last = time > e->signed_at.last ? time : e->signed_at.last;
}

/* authority.c: what the trusted root names. */

/* Whether the `validFor` of a key or an authority covers the period. */
bool authority_covers(const json_t *holder, struct period period);
/* The `publicKey` of the log with that id among the root's "tlogs" or "ctlogs", or NULL. */
const json_t *authority_find_log(struct evidence *e, const char *list, struct str id);
bool authority_log_signed(struct evidence *e, const json_t *key, struct str data,
                          struct str signature);
/* Whether a SubjectPublicKeyInfo signed `data`, with the hash that goes with its curve. */
bool key_signed(struct str key_info, struct str data, struct str signature);

/* A leaf, then its issuers up to a trusted one. A zeroed one is empty. */
struct chain {
    gnutls_x509_crt_t certificates[9];
    unsigned length;
};

#define AUTO_CHAIN CLEANUP(chain_free) struct chain

bool chain_add(struct chain *chain, struct str certificate);
bool chain_add_authority(struct chain *chain, struct evidence *e, const json_t *authority);
/* Whether every link holds throughout the period, and the leaf is for that purpose. */
bool chain_holds(const struct chain *chain, struct period period, const char *purpose);
void chain_free(struct chain *chain);

/* In this order: the first two find the times at which the others must hold. */
int timestamps_check(struct evidence *e);
int log_entries_check(struct evidence *e);
/* Adds the three commits to `report`. */
int leaf_check(struct evidence *e, const json_t *policy, const char *identity, json_t *report);
/* The SubjectPublicKeyInfo of a certificate. */
struct str certificate_key_info(struct str certificate);
