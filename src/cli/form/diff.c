/* `tako form diff`: what changed, and whether the version says so. */
#include "cli/form/contract.h"
#include "cli/output.h"

/* Whether they differ in more than the version. */
static bool is_edited(const struct contract *old, const struct contract *new)
{
    json_auto_t *a = json_copy((json_t *)old->document), *b = json_copy((json_t *)new->document);
    const char *version = new->package ? "definitionVersion" : "url";

    json_object_del(a, version);
    json_object_del(b, version);
    return !json_same(a, b);
}

static enum version_step required_step(const struct diff *diff, const struct contract *old,
                                       const struct contract *new)
{
    if (diff->new_identity)
        return STEP_NEW_LINE;
    if (diff->change == CHANGE_NONE)
        return is_edited(old, new) ? STEP_PATCH : STEP_NONE;
    return diff->change == CHANGE_BREAKING &&
                   (!old->version.text.ptr || old->version.numbers[0] > 0)
               ? STEP_MAJOR
               : STEP_MINOR;
}

static bool has_same_url(const struct contract *old, const struct contract *new)
{
    return new->descriptor &&streq(old->descriptor->url, new->descriptor->url);
}

static int refuse_step(struct session *session, const struct contract *old,
                       const struct contract *new, enum version_step required,
                       enum version_step declared)
{
    struct str from = old->version.text, to = new->version.text;
    const char *field = new->package ? "definitionVersion" : "the version in url";

    if (!from.ptr || !to.ptr)
        return error_set(&session->error, "the Form has changed, but its URL has not");
    if (required == STEP_NEW_LINE && has_same_url(old, new))
        return error_set(&session->error, "another kind needs another URL, at 0.1.0 or 1.0.0");
    if (required == STEP_NEW_LINE)
        return error_set(&session->error, "a new identity starts at 0.1.0 or 1.0.0, not at %.*s",
                         (int)to.len, to.ptr);
    if (declared == STEP_BACK)
        return error_set(&session->error, "the version goes back, from %.*s to %.*s", (int)from.len,
                         from.ptr, (int)to.len, to.ptr);

    AUTO_FREE char *next = semver_next(&old->version, required);
    error_set(&session->error, "this change needs a %s step from %.*s, but the version is %s%.*s",
              step_names[required], (int)from.len, from.ptr, declared == STEP_NONE ? "still " : "",
              (int)to.len, to.ptr);
    return hint(session, "set %s to %s", field, next);
}

int contract_check_step(json_t **result, struct session *session, const struct contract *old,
                        const struct contract *new)
{
    if (!old->package != !new->package)
        return error_set(&session->error, "give two descriptors or two packages, not one of each");
    /* Or a slip such as 1.1 would pass for the start of a new line, whatever had changed. */
    if (old->version.text.ptr && !new->version.text.ptr)
        return error_set(&session->error, "%s must end in a version of three numbers, as %s does",
                         new->descriptor->url, old->descriptor->url);

    AUTO_DIFF diff = contract_compare(old, new);
    enum version_step required = required_step(&diff, old, new), declared = STEP_NEW_LINE;

    if (has_same_url(old, new))
        declared = STEP_NONE;
    else if (old->version.text.ptr && new->version.text.ptr &&
             !(diff.new_identity && semver_starts_line(&new->version)))
        declared = semver_step(&old->version, &new->version);
    *result = json_pack("{ss sO ss ss sb}", "change", change_names[diff.change], "reasons",
                        diff.reasons, "requiredStep", step_names[required], "declaredStep",
                        step_names[declared], "sufficient", declared >= required);
    return declared >= required ? 0 : refuse_step(session, old, new, required, declared);
}

void reasons_print(const json_t *result)
{
    static const enum style styles[] = {STYLE_DIM, STYLE_GREEN, STYLE_RED};
    AUTO_TABLE table = {.columns = 3};
    json_t *reason;
    size_t i;

    json_array_foreach(json_object_get(result, "reasons"), i, reason) {
        int change = str_index(member_str(reason, "change"), change_names, CHANGE_COUNT);

        table_add(&table, styles[change], "%s", change_names[change]);
        table_add_json(&table, STYLE_PLAIN, json_object_get(reason, "pointer"));
        table_add_json(&table, STYLE_PLAIN, json_object_get(reason, "message"));
    }
    if (table.count)
        table_print(&table);
}

static int run_diff(struct session *session)
{
    AUTO_CONTRACT old = {0};
    AUTO_CONTRACT new = {0};
    json_auto_t *result = NULL;

    if (contract_load(&old, session->args[0], &session->error) < 0 ||
        contract_load(&new, session->args[1], &session->error) < 0)
        return -1;

    int status = contract_check_step(&result, session, &old, &new);
    if (!result)
        return -1;
    if (session->format == FORMAT_TABLE)
        reasons_print(result);
    report(session, result, "Change: %s. Step required: %s. Step declared: %s.",
           json_get_text(result, "change"), json_get_text(result, "requiredStep"),
           json_get_text(result, "declaredStep"));
    return status;
}

const struct command command_form_diff = {
    .name = "form diff",
    .arguments = "OLD NEW",
    .summary = "Compare two versions of a Form, and check the version step",
    .description =
        "Each is a descriptor, or the folder of a Form, a published version or a package. The "
        "change is none, compatible or breaking, and what cannot be proved compatible is breaking. "
        "The exit status is 1 if the version moves less than the change demands.",
    .examples =
        EXAMPLES({"Since a published version", "tako form diff site/note/0.1.0 form.json"},
                 {"Two packages, for a script", "tako form diff note-1.0.0 note-1.1.0 -o json"}),
    .run = run_diff,
};
