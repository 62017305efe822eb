#include "targets/driver_answer.h"

enum {
    /* Room to wrap any spec, yet readable again inside a page or another Resource's call. */
    MAX_LEVELS = JSON_MAX_DEPTH + 4
};

static bool fits_levels(json_t *value, int levels)
{
    const char *key;
    json_t *child;
    size_t i;

    if (levels == 0)
        return !json_is_object(value) && !json_is_array(value);
    json_object_foreach(value, key, child)
        if (!fits_levels(child, levels - 1))
            return false;
    json_array_foreach(value, i, child)
        if (!fits_levels(child, levels - 1))
            return false;
    return true;
}

/* `fields` ends with NULL. */
static int check_object(const json_t *object, const char *what, const char *const *fields,
                        struct error *error)
{
    AUTO_BUF list = {0};
    size_t known = 0;

    if (!json_is_object(object))
        return error_set(error, "%s must be an object, not %s", what, json_type_name(object));
    for (const char *const *field = fields; *field; field++)
        known += json_object_get(object, *field) != NULL;
    if (known == json_object_size(object))
        return 0;
    for (const char *const *field = fields; *field; field++)
        buf_printf(&list, "%s\"%s\"", field == fields ? "" : ", ", *field);
    return error_set(error, "%s has an unknown field; it may have only %s", what, list.ptr);
}

static int check_observation(const json_t *answer, struct error *error)
{
    static const char *const fields[] = {"observed", "output"};

    for (size_t i = 0; i < COUNT(fields); i++) {
        json_t *value = json_object_get(answer, fields[i]);

        if (value && !json_is_object(value))
            return error_set(error, "\"%s\" must be an object, not %s", fields[i],
                             json_type_name(value));
        if (!fits_levels(value, MAX_LEVELS))
            return error_set(error, "\"%s\" nests deeper than %d levels", fields[i], MAX_LEVELS);
    }
    return 0;
}

static int check_reason(const json_t *reason, struct error *error)
{
    static const char *const fields[] = {"code", "message", NULL};

    if (!reason)
        return 0;
    if (check_object(reason, "\"error\"", fields, error) < 0)
        return -1;
    for (const char *const *field = fields; *field; field++)
        if (json_object_get(reason, *field) && !json_get_text(reason, *field))
            return error_set(error, "the \"%s\" of \"error\" must be a string without \\u0000",
                             *field);
    return 0;
}

/* A copy of the whole text: cutting it here could leave half a secret that nothing recognises. */
static char *reason_text(const json_t *reason, const char *field, const char *otherwise)
{
    const char *text = json_get_text(reason, field);

    return xstrdup(text && *text ? text : otherwise);
}

static int read_verdict(struct outcome *outcome, const json_t *answer, enum verb verb,
                        struct error *error)
{
    static const char *const fields[] = {"outcome", "effect", "observed", "output",
                                         "state",   "error",  NULL};
    const json_t *stated = json_object_get(answer, "effect");
    const json_t *reason = json_object_get(answer, "error");
    int verdict = str_index(member_str(answer, "outcome"), verdict_names,
                            VERDICT_UNSENT /* only the Host says that */);
    int effect = str_index(json_str(stated), effect_names, EFFECT_COUNT);

    if (check_object(answer, "it", fields, error) < 0 || check_reason(reason, error) < 0)
        return -1;
    if (verdict < 0)
        return error_set(error, "\"outcome\" must be \"succeeded\", \"failed\"%s or \"unknown\"",
                         verb == VERB_RECONCILE ? ", \"retry\"" : "");
    if (verdict == VERDICT_RETRY && verb != VERB_RECONCILE)
        return error_set(error, "only reconcile may answer \"retry\"");
    if (verdict == VERDICT_FAILED && effect != EFFECT_NONE && effect != EFFECT_PARTIAL)
        return error_set(error, "\"failed\" needs an \"effect\" of \"none\" or \"partial\"");
    if (stated && effect != EFFECT_NONE && effect != EFFECT_PARTIAL)
        return error_set(error, "leave \"effect\" out, unless the outcome is \"failed\"");

    outcome->verdict = verdict;
    if (verdict == VERDICT_FAILED) {
        outcome->effect = effect;
        outcome->code = reason_text(reason, "code", "driver_failed");
        outcome->message = reason_text(reason, "message", "the driver failed and gave no reason");
    } else if (verdict == VERDICT_UNKNOWN) {
        outcome->code = reason_text(reason, "code", "outcome_unknown");
        outcome->message = reason_text(reason, "message", "the driver does not know the outcome");
    }
    return 0;
}

int answer_read(struct outcome *outcome, const json_t *answer, enum verb verb, struct error *error)
{
    static const char *const observation[] = {"observed", "output", NULL};

    if (check_observation(answer, error) < 0)
        return -1;
    if (verb == VERB_OBSERVE) {
        if (check_object(answer, "it", observation, error) < 0)
            return -1;
        outcome->verdict = VERDICT_SUCCEEDED;
    } else if (read_verdict(outcome, answer, verb, error) < 0) {
        return -1;
    }
    outcome->observed = json_incref(json_object_get(answer, "observed"));
    outcome->output = json_incref(json_object_get(answer, "output"));
    outcome->state = json_incref(json_object_get(answer, "state"));
    return 0;
}

json_t *answer_read_forms(const json_t *answer, struct error *error)
{
    static const char *const fields[] = {"forms", NULL};
    json_t *forms = json_object_get(answer, "forms");

    if (check_object(answer, "it", fields, error) < 0)
        return NULL;
    if (!json_is_array(forms)) {
        error_set(error, "\"forms\" must be an array, not %s", json_type_name(forms));
        return NULL;
    }
    return json_incref(forms);
}
