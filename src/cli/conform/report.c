/* The verdicts as a table, as data, and as JUnit XML. All three are made from one document. */
#include "base/file.h"
#include "cli/conform/subject.h"
#include "cli/output.h"

static json_t *describe_rule(struct run *run, const char *group, const struct rule_row *row)
{
    return json_pack("{ss ss ss ss}", "id", rule_id(run, row->rule), "group", group, "statement",
                     row->statement, "section", text(run, "http.md#%s", row->section));
}

static const char *needs_of(const struct run *run, const struct verdict *verdict)
{
    if (verdict->needs)
        return verdict->needs;
    return run->stopped ? "a run that goes to its end"
                        : "a fixture for a Form that the Host supports: --fixture";
}

static void add_verdict(struct run *run, json_t *rule, const struct verdict *verdict)
{
    json_t *forms = json_array(), *unused;
    const char *form;

    json_object_foreach(verdict->forms, form, unused)
        json_array_append_new(forms, json_string(form));
    json_object_update_new(rule, json_pack("{ss sI sI so sO*}", "verdict",
                                           verdict->failures ? "fail"
                                           : verdict->passes ? "pass"
                                                             : "not tested",
                                           "passes", (json_int_t)verdict->passes, "failures",
                                           (json_int_t)verdict->failures, "forms", forms, "failure",
                                           verdict->failure));
    if (!verdict->failures && !verdict->passes)
        json_object_set_new(rule, "needs", evidence(run, needs_of(run, verdict)));
}

/* With verdicts, it leaves out the groups that --only has, unless they failed in passing. */
static json_t *describe_rules(struct run *run, bool with_verdicts)
{
    json_t *rules = value(run, json_array());
    const struct rule_row *group = rule_table;

    for (const struct rule_row *row = rule_table; row->name; row++) {
        const struct verdict *verdict = &run->verdicts[row->rule];

        if (row->check) {
            group = row;
        } else if (!with_verdicts || is_chosen(run, group) || verdict->failures) {
            json_t *rule = describe_rule(run, group->name, row);

            if (with_verdicts)
                add_verdict(run, rule, verdict);
            json_array_append_new(rules, rule);
        }
    }
    return rules;
}

void report_rules(struct run *run)
{
    print_rows(run->session, describe_rules(run, false), "GROUP,RULE,SECTION,STATEMENT",
               (const char *[]){"/group", "/id", "/section", "/statement"}, "");
}

static void put_xml(struct buf *out, const char *before, const char *words, const char *after)
{
    AUTO_BUF safe = {0};

    text_put_safe(&safe, str_of(words));
    buf_puts(out, before);
    for (const char *c = safe.ptr; *c; c++) {
        if (after_prefix(c, "\xef\xbf\xbe") || after_prefix(c, "\xef\xbf\xbf")) {
            c += 2; /* U+FFFE and U+FFFF, which XML has no way to write */
            buf_puts(out, *c == '\xbe' ? "\\ufffe" : "\\uffff");
        } else if (strchr("<>&\"", *c)) {
            buf_printf(out, "&#%d;", *c);
        } else {
            buf_putc(out, *c);
        }
    }
    buf_puts(out, after);
}

static void put_testcase(struct buf *out, const json_t *rule)
{
    json_t *failure = json_object_get(rule, "failure"), *words;
    const char *label;

    put_xml(out, "  <testcase classname=\"", json_get_text(rule, "group"), "\"");
    put_xml(out, " name=\"", json_get_text(rule, "id"), "\">");
    if (json_object_get(rule, "needs"))
        put_xml(out, "<skipped message=\"needs ", json_get_text(rule, "needs"), "\"/>");
    if (failure) {
        put_xml(out, "<failure message=\"", json_get_text(rule, "statement"), "\">");
        json_object_foreach(failure, label, words) {
            buf_printf(out, "%s: ", label);
            put_xml(out, "", json_string_value(words), "\n");
        }
        put_xml(out, "section: ", json_get_text(rule, "section"), "</failure>");
    }
    buf_puts(out, "</testcase>\n");
}

static int count_of(const json_t *result, const char *name)
{
    return (int)json_get_int(result, name);
}

/* A run that stopped, proved nothing or left something is an error, and never shows as green. */
static int write_junit(struct run *run, const json_t *result, const char *path)
{
    const json_t *rules = json_object_get(result, "rules");
    const char *trouble = json_get_text(result, "stopped");
    AUTO_BUF xml = {0};

    if (!trouble)
        trouble = json_get_text(result, "inconclusive");
    if (!trouble && json_array_size(run->left))
        trouble = text(run, "left behind: %s", json_text(run, run->left));
    buf_puts(&xml, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
    put_xml(&xml, "<testsuite name=\"tako conform ", json_get_text(result, "host"), "\"");
    buf_printf(&xml, " tests=\"%zu\" failures=\"%d\" skipped=\"%d\" errors=\"%d\">\n",
               json_array_size(rules) + (trouble != NULL), count_of(result, "failed"),
               count_of(result, "notTested"), trouble != NULL);
    for (size_t i = 0; i < json_array_size(rules); i++)
        put_testcase(&xml, json_array_get(rules, i));
    if (trouble)
        put_xml(&xml, "  <testcase classname=\"run\" name=\"run\"><error message=\"", trouble,
                "\"/></testcase>\n");
    buf_puts(&xml, "</testsuite>\n");
    if (file_write_fd(run->junit, buf_str(&xml)) < 0)
        return error_errno(&run->session->error, "cannot write %s", path);
    return 0;
}

static void print_failure(const json_t *rule)
{
    const char *label;
    json_t *words;

    say(STYLE_PLAIN, "%s", "");
    say(STYLE_RED, "%s: %s (%s)", json_get_text(rule, "id"), json_get_text(rule, "statement"),
        json_get_text(rule, "section"));
    json_object_foreach(json_object_get(rule, "failure"), label, words)
        say(STYLE_PLAIN, "  %-8s  %s", label, json_string_value(words));
}

static void print_table(const json_t *result)
{
    const json_t *rules = json_object_get(result, "rules");
    AUTO_TABLE table = {0};
    json_t *rule;
    size_t i;

    table_start(&table, "RULE,VERDICT,STATEMENT");
    json_array_foreach(rules, i, rule) {
        const char *needs = json_get_text(rule, "needs");
        enum style style = json_object_get(rule, "failure") ? STYLE_RED : STYLE_GREEN;

        table_add_json(&table, STYLE_PLAIN, json_object_get(rule, "id"));
        table_add_json(&table, needs ? STYLE_YELLOW : style, json_object_get(rule, "verdict"));
        if (needs)
            table_add(&table, STYLE_DIM, "Needs %s", needs);
        else
            table_add_json(&table, STYLE_PLAIN, json_object_get(rule, "statement"));
    }
    table_print(&table);
    json_array_foreach(rules, i, rule)
        if (json_object_get(rule, "failure"))
            print_failure(rule);
    say(STYLE_PLAIN, "%s", "");
    say(STYLE_BOLD, "%s%d passed, %d failed, %d not tested",
        json_object_get(result, "inconclusive") ? "Inconclusive: " : "", count_of(result, "passed"),
        count_of(result, "failed"), count_of(result, "notTested"));
}

static void note_left(const struct run *run)
{
    json_t *left;
    size_t i;

    json_array_foreach(run->left, i, left)
        note(STYLE_YELLOW, "Could not clean up %s in Space %s: %s", json_get_text(left, "name"),
             json_get_text(left, "space"), json_get_text(left, "why"));
}

/*
 * Why the run proves nothing, or NULL. A few passes about discovery must not stand for a Host whose
 * Resources nobody has tried.
 */
static const char *why_inconclusive(struct run *run)
{
    const char *needs = NULL;
    const struct rule_row *group = rule_table;

    for (const struct rule_row *row = rule_table; row->name; row++) {
        const struct verdict *verdict = &run->verdicts[row->rule];

        if (row->check) {
            group = row;
        } else if (verdict->failures) {
            return NULL;
        } else if (group->scope != SCOPE_HOST && group->check != check_support &&
                   is_chosen(run, group)) {
            if (verdict->passes)
                return NULL;
            needs = needs ? needs : needs_of(run, verdict);
        }
    }
    if (!needs || run->stopped)
        return NULL;
    return text(run, "no rule about Resources was tested; that needs %s", needs);
}

int report_verdicts(struct run *run)
{
    struct session *session = run->session;
    const char *inconclusive = why_inconclusive(run);
    json_t *rules = describe_rules(run, true);
    size_t passed = count_with(rules, "verdict", "pass");
    size_t failed = count_with(rules, "verdict", "fail");
    size_t not_tested = json_array_size(rules) - passed - failed;
    json_t *result = value(
        run,
        json_pack("{ss ss sO* si si si so* so* sO sO}", "host", tako_client_origin(session->client),
                  "api", API_NAME, "capabilities",
                  run->discovery ? json_object_get(run->discovery->json, "capabilities") : NULL,
                  "passed", (int)passed, "failed", (int)failed, "notTested", (int)not_tested,
                  "stopped", run->stopped ? evidence(run, session->error.message) : NULL,
                  "inconclusive", inconclusive ? evidence(run, inconclusive) : NULL, "left",
                  run->left, "rules", rules));

    if (session->format != FORMAT_TABLE)
        print_data(session->format, result);
    else if (failed || json_object_size(run->operations) || !run->stopped)
        print_table(result);
    note_left(run);
    if (run->junit >= 0 && write_junit(run, result, flag_value(session, "junit")) < 0)
        return -1;
    if (run->stopped)
        return -1;
    if (inconclusive)
        return error_set(&session->error, "inconclusive: %s", inconclusive);
    return failed || json_array_size(run->left) || (not_tested && flag_given(session, "strict"));
}
