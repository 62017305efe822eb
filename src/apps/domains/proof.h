/* Proof that a principal controls a host name: a TXT record that only this Host can foretell. */
#pragma once

#include "apps/apps.h"
#include "base/uri.h"
#include "engine/problem.h"

#define PROOF_PREFIX "tako-proof="
#define RESERVED_RULE "is this Host's own: the name of its API, or under its domain for Endpoints"

struct proof {
    char name[HOSTNAME_SIZE],
        value[sizeof PROOF_PREFIX + (size_t)2 * MAC_BYTES]; /* of the record */
    bool holds;
    struct error finding; /* what DNS said, in words */
};

/* Here and below, the name is normalized. */
bool hostname_is_reserved(const char *hostname);

/* For fibers. It refuses only when too many lookups are under way. */
int proof_check(struct proof *out, const char *principal, const char *hostname,
                struct problem *problem);
