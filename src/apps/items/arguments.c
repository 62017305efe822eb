/* The checks of a call's arguments. */
#include "apps/items/items.h"

#include <inttypes.h>

static size_t characters_in(struct str text)
{
    size_t count = 0;

    for (size_t i = 0; i < text.len; i++)
        count += (text.ptr[i] & 0xc0) != 0x80;
    return count;
}

int arguments_known(struct binding_call *call, const char *const *names)
{
    const char *given;
    json_t *value;

    json_object_foreach(call->arguments, given, value) {
        const char *const *name = names;

        while (*name && !streq(*name, given))
            name++;
        if (!*name) {
            call_fail(call, TYPE_ERROR, "this method has no argument %.100s", given);
            return -1;
        }
    }
    return 0;
}

int argument_text(struct binding_call *call, const struct text_rule *rule, struct str *out)
{
    const json_t *value = json_object_get(call->arguments, rule->name);
    struct str text = json_str(value);
    size_t length = rule->in_characters ? characters_in(text) : text.len;

    if (!value && !rule->required)
        return 0;
    if (text.ptr && length >= rule->min && length <= rule->max) {
        *out = text;
        return 0;
    }
    call_fail(call, text.ptr && rule->error ? rule->error : TYPE_ERROR,
              "%s must be a string of %zu to %zu %s", rule->name, rule->min, rule->max,
              rule->in_characters ? "characters" : "bytes in UTF-8");
    return -1;
}

int argument_number(struct binding_call *call, const char *name, int64_t min, int64_t max,
                    int64_t *out)
{
    const json_t *value = json_object_get(call->arguments, name);

    if (!value || (json_to_uint(value, out) && *out >= min && *out <= max))
        return 0;
    call_fail(call, TYPE_ERROR, "%s must be a whole number from %" PRId64 " to %" PRId64, name, min,
              max);
    return -1;
}

int argument_key(struct binding_call *call, size_t max_bytes, struct item *item)
{
    struct text_rule rule = {"key", 1, max_bytes, .required = true, .error = "invalid_key"};

    item->collection = call->uid;
    return argument_text(call, &rule, &item->key);
}

int payload_length(struct binding_call *call, int64_t max, const char *error, int64_t *out)
{
    int64_t length = call->visit->request.length;

    *out = length == NO_BODY ? 0 : length;
    if (*out >= 0 && *out <= max)
        return 0;
    call_fail(call, error, "the bytes must have a declared length of at most %" PRId64, max);
    return -1;
}
