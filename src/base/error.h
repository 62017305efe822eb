/* Why something failed, in words for the user. Functions that take one return 0 or -1. */
#pragma once

#include "base/mem.h"

struct error {
    char message[1024];
};

/* Each sets the message and returns -1, for `return error_set(...)`. */
int error_set(struct error *error, const char *format, ...) PRINTF(2, 3);
int error_vset(struct error *error, const char *format, va_list args) PRINTF(2, 0);
/* Appends ": " and the text for errno, which it preserves. */
int error_errno(struct error *error, const char *format, ...) PRINTF(2, 3);
/* Puts context and ": " before the present message. */
int error_prefix(struct error *error, const char *format, ...) PRINTF(2, 3);
