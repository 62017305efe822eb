/* Why a request is refused. */
#pragma once

#include "base/error.h"

/* The specification's error codes, each with its HTTP status. */
#define PROBLEM_CODES(X)                                                                           \
    X(INVALID_REQUEST, "invalid_request", 400)                                                     \
    X(UNAUTHENTICATED, "unauthenticated", 401)                                                     \
    X(FORBIDDEN, "forbidden", 403)                                                                 \
    X(NOT_FOUND, "not_found", 404)                                                                 \
    X(CAPABILITY_UNAVAILABLE, "capability_unavailable", 404)                                       \
    X(METHOD_NOT_ALLOWED, "method_not_allowed", 405)                                               \
    X(NAME_CONFLICT, "name_conflict", 409)                                                         \
    X(GENERATION_CONFLICT, "generation_conflict", 409)                                             \
    X(RESOURCE_BUSY, "resource_busy", 409)                                                         \
    X(IDEMPOTENCY_CONFLICT, "idempotency_conflict", 409)                                           \
    X(OFFERING_CHANGED, "offering_changed", 409)                                                   \
    X(DEPENDENCY_CONFLICT, "dependency_conflict", 409)                                             \
    X(PRIVATE_INPUTS_CONFLICT, "private_inputs_conflict", 409)                                     \
    X(PRIVATE_INPUTS_UNVERIFIABLE, "private_inputs_unverifiable", 409)                             \
    X(OPERATION_TERMINAL, "operation_terminal", 409)                                               \
    X(CURSOR_EXPIRED, "cursor_expired", 409)                                                       \
    X(GONE, "gone", 410)                                                                           \
    X(REQUEST_TOO_LARGE, "request_too_large", 413)                                                 \
    X(UNSUPPORTED_MEDIA_TYPE, "unsupported_media_type", 415)                                       \
    X(UNSUPPORTED_FORM, "unsupported_form", 422)                                                   \
    X(INVALID_SPEC, "invalid_spec", 422)                                                           \
    X(CAPABILITY_REQUIRED, "capability_required", 422)                                             \
    X(EXPECTED_GENERATION_REQUIRED, "expected_generation_required", 428)                           \
    X(RATE_LIMITED, "rate_limited", 429)                                                           \
    X(INTERNAL_ERROR, "internal_error", 500)                                                       \
    X(TEMPORARILY_UNAVAILABLE, "temporarily_unavailable", 503)                                     \
    V1_PROBLEM_CODES(X)

/* Those of Host API v1 for which v2 has no word. */
#define V1_PROBLEM_CODES(X)                                                                        \
    X(ARTIFACT_INVALID, "artifact_invalid", 400)                                                   \
    X(POLICY_DENIED, "policy_denied", 403)                                                         \
    X(OPERATION_NOT_FOUND, "operation_not_found", 404)                                             \
    X(ARTIFACT_MISSING, "artifact_missing", 404)                                                   \
    X(FORM_NOT_INSTALLED, "form_not_installed", 409)                                               \
    X(OPERATION_CANCELLED, "operation_cancelled", 409)                                             \
    X(UID_MISMATCH, "uid_mismatch", 409)                                                           \
    X(REVISION_CONFLICT, "revision_conflict", 412)                                                 \
    X(FORM_UNAVAILABLE, "form_unavailable", 503)                                                   \
    X(DEADLINE_EXCEEDED, "deadline_exceeded", 504)

#define AS_ENUMERATOR(name, code, status) name,
enum problem_code {
    NO_PROBLEM,
    PROBLEM_CODES(AS_ENUMERATOR)
};

struct problem {
    enum problem_code code;
    const char *operation_id; /* only for a caller who may see it */
    struct error detail;      /* never a private value */
};

/* Sets the problem and returns -1, for `return refuse(...)`. */
int refuse(struct problem *problem, enum problem_code code, const char *format, ...) PRINTF(3, 4);

const char *problem_name(enum problem_code code);
unsigned problem_status(enum problem_code code);
