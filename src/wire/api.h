/* The words of Takoform Host API v2 that a Host and a client both need. */
#pragma once

#include "base/str.h"

#define API_NAME "forms.takoform.com/v2"
#define API_ROOT "/apis/" API_NAME
#define DISCOVERY_PATH "/.well-known/takoform/v2"
#define EXTENSION_ROOT "/apis/tako/v1"
#define BYTES_TYPE "application/octet-stream" /* of an upload, and of a call or its answer */

#define NAME_MAX_BYTES 128
#define NAME_RULE "1 to 128 letters, digits, '.', '_' or '-', starting with a letter or digit"
#define KEY_RULE "16 to 128 letters, digits, '.', '_', ':' or '-', starting with a letter or digit"
#define FORM_URL_RULE "an absolute https URL in ASCII, without userinfo, query or fragment"

/* The Host stores these numbers: add to the end only. */
enum action {
    ACTION_CREATE,
    ACTION_UPDATE,
    ACTION_DELETE,
    ACTION_COUNT
};
enum effect {
    EFFECT_NONE,
    EFFECT_UNKNOWN,
    EFFECT_PARTIAL,
    EFFECT_COMPLETE,
    EFFECT_COUNT
};
enum phase {
    PHASE_PENDING,
    PHASE_IDLE,
    PHASE_DELETING,
    PHASE_ERROR,
    PHASE_COUNT
};
enum op_status {
    OP_QUEUED,
    OP_RUNNING,
    OP_WAITING_INPUT,
    OP_RECONCILING,
    OP_SUCCEEDED,
    OP_FAILED,
    OP_STATUS_COUNT
};

extern const char *const action_names[ACTION_COUNT];
extern const char *const effect_names[EFFECT_COUNT];
extern const char *const phase_names[PHASE_COUNT];
extern const char *const op_status_names[OP_STATUS_COUNT];

static inline bool op_status_is_terminal(enum op_status status)
{
    return status == OP_SUCCEEDED || status == OP_FAILED;
}

/* The grammar of `id`, `uid`, `space` and `name`. */
bool is_name(struct str text);
bool is_idempotency_key(struct str text);
/* Also the grammar of discovery's `baseUrl`, but for its rule on a trailing slash. */
bool is_form_url(struct str text);
