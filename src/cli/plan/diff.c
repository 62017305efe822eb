/* The fields in which two specs differ. */
#include "cli/plan/plan.h"

struct diff {
    json_t *fields;
    struct buf pointer;
};

static void compare(struct diff *diff, json_t *before, json_t *after);

static void compare_child(struct diff *diff, struct str token, json_t *before, json_t *after)
{
    size_t mark = diff->pointer.len;

    json_pointer_add(&diff->pointer, token);
    compare(diff, before, after);
    buf_truncate(&diff->pointer, mark);
}

static void compare_objects(struct diff *diff, json_t *before, json_t *after)
{
    const char *key;
    json_t *value;

    json_object_foreach(after, key, value)
        compare_child(diff, str_of(key), json_object_get(before, key), value);
    json_object_foreach(before, key, value)
        if (!json_object_get(after, key))
            compare_child(diff, str_of(key), value, NULL);
}

/* The common end is set aside, so that one insertion does not show as a change of all after it. */
static void compare_arrays(struct diff *diff, const json_t *before, const json_t *after)
{
    size_t had = json_array_size(before), has = json_array_size(after);

    while (had && has &&
           json_same(json_array_get(before, had - 1), json_array_get(after, has - 1))) {
        had--;
        has--;
    }
    for (size_t i = 0; i < had || i < has; i++) {
        AUTO_FREE char *token = xasprintf("%zu", i);

        compare_child(diff, str_of(token), i < had ? json_array_get(before, i) : NULL,
                      i < has ? json_array_get(after, i) : NULL);
    }
}

bool is_reference(const json_t *value)
{
    return json_object_size(value) == 1 &&
           (json_get_text(value, "resourceName") || json_get_text(value, "resourceUid"));
}

/* Whether a field stands for its members: one that is absent does, if the other side has any. */
static bool opens(const json_t *value, const json_t *other)
{
    return value ? json_is_object(value) && !is_reference(value) : json_object_size(other) > 0;
}

static void compare(struct diff *diff, json_t *before, json_t *after)
{
    if (opens(before, after) && opens(after, before))
        compare_objects(diff, before, after);
    else if (json_is_array(before) && json_is_array(after))
        compare_arrays(diff, before, after);
    else if (!json_same(before, after))
        json_array_append_new(diff->fields, json_pack("{ss sO* sO*}", "path", diff->pointer.ptr,
                                                      "before", before, "after", after));
}

/* With defaults, a field that is dropped shows the value that it falls back to. */
static json_t *comparable(const struct step *step, const json_t *spec)
{
    const struct descriptor *descriptor = step->verb == VERB_CREATE ? NULL : step->form->descriptor;
    json_auto_t *full = descriptor ? schema_with_defaults(descriptor->schema, spec) : NULL;

    return spec_with_names(step, full ? full : spec);
}

json_t *step_diff(const struct step *step)
{
    struct diff diff = {.fields = json_array()};

    if (verb_sends_spec(step->verb)) {
        json_auto_t *before =
            step->verb == VERB_CREATE ? NULL : comparable(step, step->current->spec);
        json_auto_t *after = comparable(step, step->document->spec);

        compare_objects(&diff, before, after);
    }
    buf_free(&diff.pointer);
    return diff.fields;
}
