#include "wire/api.h"

#include "base/uri.h"

const char *const action_names[] = {"create", "update", "delete"};
const char *const effect_names[] = {"none", "unknown", "partial", "complete"};
const char *const phase_names[] = {"pending", "idle", "deleting", "error"};
const char *const op_status_names[] = {"queued",      "running",   "waiting_input",
                                       "reconciling", "succeeded", "failed"};

static bool is_word(struct str text, size_t min, const char *marks)
{
    if (text.len < min || text.len > NAME_MAX_BYTES)
        return false;
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        bool plain = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');

        if (!plain && (i == 0 || c == '\0' || !strchr(marks, c)))
            return false;
    }
    return true;
}

bool is_name(struct str text)
{
    return is_word(text, 1, "._-");
}

bool is_idempotency_key(struct str text)
{
    return is_word(text, 16, "._:-");
}

bool is_form_url(struct str text)
{
    struct uri uri;

    return uri_parse(&uri, text) && uri_is_https(&uri) && !uri.userinfo.ptr && !uri.query.ptr &&
           !uri.fragment.ptr;
}
