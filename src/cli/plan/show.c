/* A plan and its outcome, for people and for scripts. */
#include "cli/output.h"
#include "cli/plan/plan.h"

#include <ctype.h>

static const struct {
    const char *name, *to_do, *done, *mark;
    enum style style;
} verbs[VERB_COUNT] = {
    [VERB_NONE] = {"none", "unchanged", "unchanged", " ", STYLE_PLAIN},
    [VERB_CREATE] = {"create", "to create", "created", "+", STYLE_GREEN},
    [VERB_UPDATE] = {"update", "to update", "updated", "~", STYLE_YELLOW},
    [VERB_REPAIR] = {"repair", "to repair", "repaired", "!", STYLE_YELLOW},
    [VERB_WAIT] = {"wait", "to wait for", "awaited", ">", STYLE_PLAIN},
    [VERB_DELETE] = {"delete", "to delete", "deleted", "-", STYLE_RED},
};

static const char *const outcome_names[OUTCOME_COUNT] = {"planned", "succeeded", "failed",
                                                         "unfinished", "skipped"};

/* A Resource that is only referred to is no part of the result. */
static bool is_listed(const struct step *step)
{
    return step->verb != VERB_NONE || (step->document && !step->is_doomed);
}

size_t plan_count(const struct plan *plan, enum verb verb)
{
    size_t count = 0;

    for (EACH_STEP(step, plan->steps))
        count += is_listed(step) && step->verb == verb && step->outcome <= OUTCOME_SUCCEEDED;
    return count;
}

static size_t count_outcome(const struct plan *plan, enum outcome outcome)
{
    size_t count = 0;

    for (EACH_STEP(step, plan->steps))
        count += step->outcome == outcome;
    return count;
}

bool plan_has_changes(const struct plan *plan)
{
    for (EACH_STEP(step, plan->steps))
        if (step->verb != VERB_NONE)
            return true;
    return false;
}

struct page {
    struct buf text;
    FILE *stream;
};

#define put(page, style, ...) text_put(&(page)->text, (page)->stream, style, __VA_ARGS__)

static void end_line(struct page *page)
{
    buf_putc(&page->text, '\n');
    emit(page->stream, &page->text);
}

/* As a FIELD of the other commands: with dots, unless a name would then be unclear. */
static void put_path(struct page *page, const char *pointer)
{
    AUTO_FREE char *dotted = xstrdup(pointer + 1);

    for (char *slash = dotted; (slash = strchr(slash, '/'));)
        *slash = '.';
    put(page, STYLE_PLAIN, "%s:", *dotted && !strpbrk(pointer, ".~") ? dotted : pointer);
}

static void put_value(struct page *page, enum style style, const json_t *value)
{
    const char *name = is_reference(value) ? json_get_text(value, "resourceName") : NULL;
    AUTO_BUF text = {0};

    if (name)
        buf_printf(&text, "<%s>", name);
    else if (!json_is_array(value))
        json_write(&text, value);
    put(page, style, "%s", text.ptr ? text.ptr : "[");
    for (size_t i = 0; i < json_array_size(value); i++) {
        put(page, style, "%s", i ? ", " : "");
        put_value(page, style, json_array_get(value, i));
    }
    if (json_is_array(value))
        put(page, style, "]");
}

static bool has_lines(struct str text)
{
    return text.len > 1 && memchr(text.ptr, '\n', text.len - 1) && strlen(text.ptr) == text.len;
}

static void put_lines(struct page *page, enum verb verb, struct str text)
{
    for (size_t at = 0, len; at < text.len; at += len + 1) {
        len = strcspn(text.ptr + at, "\n");
        put(page, verbs[verb].style, "        %s %.*s", verbs[verb].mark, (int)len, text.ptr + at);
        end_line(page);
    }
}

static bool starts_line(struct str text, size_t at)
{
    return at == 0 || text.ptr[at - 1] == '\n';
}

/* The lines from the first that differs to the last that does. */
static void put_text_change(struct page *page, struct str before, struct str after)
{
    size_t shorter = before.len < after.len ? before.len : after.len, head = 0, tail = 0, line = 1;

    for (size_t i = 0; i < shorter && before.ptr[i] == after.ptr[i]; i++) {
        if (before.ptr[i] == '\n') {
            head = i + 1;
            line++;
        }
    }
    for (size_t i = 1;
         head + i <= shorter && before.ptr[before.len - i] == after.ptr[after.len - i]; i++)
        if (starts_line(before, before.len - i) && starts_line(after, after.len - i))
            tail = i;
    if (head || tail)
        put(page, STYLE_DIM, " from line %zu", line);
    end_line(page);
    put_lines(page, VERB_DELETE, (struct str){before.ptr + head, before.len - head - tail});
    put_lines(page, VERB_CREATE, (struct str){after.ptr + head, after.len - head - tail});
}

static void put_field(struct page *page, const json_t *field)
{
    const json_t *before = json_object_get(field, "before"),
                 *after = json_object_get(field, "after");
    struct str from = before ? json_str(before) : STR(""), to = after ? json_str(after) : STR("");
    enum verb verb = !before ? VERB_CREATE : (after ? VERB_UPDATE : VERB_DELETE);

    put(page, verbs[verb].style, "    %s ", verbs[verb].mark);
    put_path(page, json_get_text(field, "path"));
    if (from.ptr && to.ptr && strlen(from.ptr) == from.len && strlen(to.ptr) == to.len &&
        (has_lines(from) || has_lines(to))) {
        put_text_change(page, from, to);
        return;
    }
    put(page, STYLE_PLAIN, " ");
    if (before)
        put_value(page, STYLE_RED, before);
    if (before && after)
        put(page, STYLE_DIM, " -> ");
    if (after)
        put_value(page, before ? STYLE_GREEN : STYLE_PLAIN, after);
    end_line(page);
}

static void put_heading(struct page *page, const struct step *step)
{
    put(page, verbs[step->verb].style, "%s %s ", verbs[step->verb].mark, verbs[step->verb].name);
    put(page, STYLE_BOLD, "%s", step_label(step));
    put(page, STYLE_DIM, " (%s", step_kind(step));
    if (step->offering)
        put(page, STYLE_DIM, ", Offering %s", json_get_text(step->offering, "id"));
    if (step->verb == VERB_DELETE)
        put(page, STYLE_DIM, ", %s", step->current->uid);
    put(page, STYLE_DIM, ")");
    if (resource_is_busy(step->current))
        put(page, STYLE_PLAIN, ": %s is under way",
            step->current->phase == TAKO_PHASE_DELETING ? "a delete" : "a change");
    if (step->verb == VERB_REPAIR)
        put(page, STYLE_PLAIN, ": its last change failed%s%s", step->last_error ? ": " : "",
            step->last_error ? step->last_error : "");
    end_line(page);
}

static void put_step(struct page *page, const struct step *step)
{
    json_auto_t *fields = step_diff(step);
    enum verb verb = step->verb == VERB_CREATE ? VERB_CREATE : VERB_UPDATE;
    const char *name;
    json_t *item;
    size_t i;

    put_heading(page, step);
    json_array_foreach(fields, i, item)
        put_field(page, item);
    if (!step_sends_inputs(step, step->verb))
        return;
    json_object_foreach(step->document->sources, name, item) {
        const char *variable = json_get_text(item, "env");

        put(page, verbs[verb].style, "    %s ", verbs[verb].mark);
        put(page, STYLE_PLAIN, "private input %s", name);
        put(page, STYLE_DIM, " from %s",
            variable ? "the environment" : json_get_text(item, "file"));
        end_line(page);
    }
}

static void put_count(struct buf *line, size_t count, const char *words)
{
    if (count)
        buf_printf(line, "%s%zu %s", line->len ? ", " : "", count, words);
}

static void put_summary(struct page *page, const struct plan *plan, bool has_run)
{
    AUTO_BUF line = {0};

    for (int i = 1; i <= VERB_COUNT; i++) {
        enum verb verb = i % VERB_COUNT; /* the unchanged come last */

        put_count(&line, plan_count(plan, verb), has_run ? verbs[verb].done : verbs[verb].to_do);
    }
    for (int outcome = OUTCOME_FAILED; outcome < OUTCOME_COUNT; outcome++)
        put_count(&line, count_outcome(plan, outcome), outcome_names[outcome]);
    if (!plan_has_changes(plan))
        put(page, STYLE_BOLD, "%s", plan->destroys ? "Nothing to delete" : "No changes");
    else
        put(page, STYLE_BOLD, "%s", has_run ? "Result" : "Plan");
    put(page, STYLE_PLAIN, " in the Space %s of %s%s%s.", plan->session->space,
        tako_client_origin(plan->session->client), line.len ? ": " : "", buf_str(&line).ptr);
    end_line(page);
}

void plan_show(const struct plan *plan, FILE *stream)
{
    struct page page = {.stream = stream};
    enum verb last = VERB_NONE;

    for (EACH_STEP(step, plan->order)) {
        if (step->verb == VERB_NONE)
            continue;
        if (last != VERB_NONE && (verb_sends_spec(last) || last != step->verb))
            end_line(&page);
        put_step(&page, step);
        last = step->verb;
    }
    if (last != VERB_NONE)
        end_line(&page);
    put_summary(&page, plan, false);
    buf_free(&page.text);
}

void step_show_outcome(const struct step *step)
{
    const char *done = verbs[step->verb].done;
    AUTO_BUF text = {0};

    if (step->outcome == OUTCOME_SUCCEEDED) {
        if (step->verb != VERB_NONE && step->plan->session->format == FORMAT_TABLE)
            say(STYLE_PLAIN, "%c%s %s.", toupper(*done), done + 1, step_label(step));
    } else if (!session_interrupted()) {
        buf_printf(&text, "%s %s: %s", verbs[step->verb].name, step_label(step), step->error);
        note_labelled(step->outcome == OUTCOME_FAILED ? STYLE_RED : STYLE_YELLOW,
                      outcome_names[step->outcome], text.ptr);
    }
}

void plan_show_outcome(const struct plan *plan)
{
    struct page page = {.stream = stdout};

    put_summary(&page, plan, true);
    buf_free(&page.text);
}

static json_t *step_as_data(const struct step *step)
{
    json_t *data = json_pack("{ss ss ss ss}", "action", verbs[step->verb].name, "space",
                             step->space, "name", step->name, "form", step->form->url);
    json_t *inputs = json_array(), *source;
    const char *name;

    if (step->current && step->verb != VERB_CREATE) {
        json_object_set_new(data, "uid", json_string(step->current->uid));
        json_object_set_new(data, "generation", json_integer(step->current->generation));
    }
    if (step->offering)
        json_object_set(data, "offering", json_object_get(step->offering, "id"));
    json_object_set_new(data, "fields", step_diff(step));
    json_object_set_new(data, "privateInputs", inputs);
    if (step_sends_inputs(step, step->verb))
        json_object_foreach(step->document->sources, name, source)
            json_array_append_new(inputs, json_string(name));
    return data;
}

static json_t *summary_as_data(const struct plan *plan, bool has_run)
{
    json_t *summary = json_object();

    for (int verb = 0; verb < VERB_COUNT; verb++)
        json_object_set_new(summary, verbs[verb].name,
                            json_integer((json_int_t)plan_count(plan, verb)));
    for (int outcome = OUTCOME_FAILED; outcome < OUTCOME_COUNT && has_run; outcome++)
        json_object_set_new(summary, outcome_names[outcome],
                            json_integer((json_int_t)count_outcome(plan, outcome)));
    return summary;
}

json_t *plan_as_data(const struct plan *plan)
{
    json_t *resources = json_array();

    for (EACH_STEP(step, plan->order))
        if (is_listed(step))
            json_array_append_new(resources, step_as_data(step));
    return json_pack("{so so}", "resources", resources, "summary", summary_as_data(plan, false));
}

void plan_add_outcome(json_t *data, const struct plan *plan)
{
    json_t *item;
    size_t i;

    json_array_foreach(json_object_get(data, "resources"), i, item) {
        const struct step *step =
            plan_step_named(plan, json_get_text(item, "space"), json_get_text(item, "name"));

        json_object_set_new(item, "action", json_string(verbs[step->verb].name));
        json_object_set_new(item, "status", json_string(outcome_names[step->outcome]));
        if (step->generation) {
            json_object_set_new(item, "uid", json_string(step->uid));
            json_object_set_new(item, "generation", json_integer(step->generation));
        }
        if (step->error)
            json_object_set_new(item, "error",
                                json_stringn(step->error, utf8_valid_length(str_of(step->error))));
    }
    json_object_set_new(data, "summary", summary_as_data(plan, true));
}
