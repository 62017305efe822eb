/* The identity ledger. */
#pragma once

#include "cli/form/book.h"

#define FLAG_LEDGER                                                                                \
    {                                                                                              \
        "ledger", 0, "FILE", "the identity ledger, if it is not ledger.json", false                \
    }

/* Opens a ledger, which need not exist yet, and verifies it. */
int ledger_open(struct book *out, struct session *session, const char *path);
/* Fills `entries`, and checks them against the files and the history. */
int ledger_verify(struct book *ledger);
/* In memory. 1 if it is new, 0 if it has these bytes already, and -1 if it is taken or retired. */
int ledger_add(struct book *ledger, const char *id, const char *digest, const char *path);
