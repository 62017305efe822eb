/* What an operator trusts, from the flags that the package commands share. */
#pragma once

#include "cli/session.h"
#include "package/revocation.h"

#define FLAG_POLICY                                                                                \
    {                                                                                              \
        "policy", 0, "FILE", "the publisher policy", false                                         \
    }
#define FLAG_TRUSTED_ROOT                                                                          \
    {                                                                                              \
        "trusted-root", 0, "FILE", "the Sigstore trusted root", false                              \
    }
#define FLAG_PIN                                                                                   \
    {                                                                                              \
        "pin", 0, "FILE", "where the last accepted checkpoint is recorded", false                  \
    }

/*
 * Checks as much of a package's publisher and revocation as the flags ask for, and adds "signature"
 * and "checkpoint" to `result` for what passed.
 */
int operator_check(struct session *session, const struct package *package, json_t *result);

/* Reads the file that a flag names. Trust has no defaults, so the flag is required. */
int operator_read_flag(struct buf *out, struct session *session, const char *name, size_t max);
