/* Verdicts, and their evidence. */
#include "cli/conform/run.h"

#include <ctype.h>
#include <stdarg.h>

#define GROUP_ROW(id, where, ...)                                                                  \
    {.name = #id, .check = check_##id, .scope = SCOPE_##where, .after = {__VA_ARGS__}},
#define RULE_ROW(id, anchor, words)                                                                \
    {.name = #id, .rule = RULE_##id, .section = anchor, .statement = words},

const struct rule_row rule_table[] = {RULES(GROUP_ROW, RULE_ROW){0}};

const char *text(struct run *run, const char *format, ...)
{
    AUTO_FREE char *made = NULL;
    va_list args;

    va_start(args, format);
    made = xvasprintf(format, args);
    va_end(args);
    return pool_text(&run->strings, made);
}

json_t *value(struct run *run, json_t *owned)
{
    json_array_append_new(run->values, owned);
    return owned;
}

const char *json_text(struct run *run, const json_t *json)
{
    AUTO_BUF out = {0};

    if (json)
        json_write(&out, json);
    return text(run, "%s", buf_str(&out).ptr);
}

const char *rule_id(struct run *run, enum rule rule)
{
    const struct rule_row *row = rule_table;

    while (row->rule != rule)
        row++;

    char *id = pool_text(&run->strings, row->name);
    for (char *c = id; *c; c++)
        *c = *c == '_' ? '-' : tolower(*c);
    return id;
}

const char *field(const struct reply *reply, const char *name)
{
    return json_get_text(reply->json, name) ?: "";
}

static const char *describe_request(struct run *run, const struct reply *reply)
{
    const struct call *call = &reply->call;
    AUTO_BUF out = {0};

    buf_printf(&out, "%s %s", call->method ? call->method : "GET", call->path);
    if (call->credential)
        buf_puts(&out, *call->credential ? ", a made-up credential" : ", no credential");
    else if (reply->actor != &run->main)
        buf_printf(&out, ", the %s token", reply->actor == &run->other ? "other" : "rotated");
    if (call->key)
        buf_printf(&out, ", key %s", call->key);
    if (call->generation)
        buf_printf(&out, ", generation %s", call->generation);
    if (call->content_type)
        buf_printf(&out, ", as %s", call->content_type);
    if (call->raw || call->body)
        buf_printf(&out, ": %s", call->raw ? call->raw : json_text(run, call->body));
    return text(run, "%s", out.ptr);
}

static const char *describe_answer(struct run *run, const struct reply *reply)
{
    if (!reply->status)
        return reply->response->error.message;
    return text(run, "%d %s", reply->status,
                reply->json ? json_text(run, reply->json) : reply->response->body);
}

bool judge(struct run *run, enum rule rule, const struct reply *reply, bool holds,
           const char *expected, const char *seen)
{
    struct verdict *verdict = &run->verdicts[rule];
    const char *form = json_get_text(run->fixture, "form");

    if (run->halted || run->cleaning)
        return holds && !run->halted;
    if (form)
        json_object_set(verdict->forms, form, json_null());
    if (holds) {
        verdict->passes++;
        return true;
    }
    run->last_failed = rule;
    verdict->failed_with = run->fixture;
    if (!verdict->failures++)
        verdict->failure = json_pack("{ss* so so so}", "form", form, "sent",
                                     evidence(run, describe_request(run, reply)), "expected",
                                     evidence(run, expected), "seen",
                                     evidence(run, seen ? seen : describe_answer(run, reply)));
    return false;
}

bool expect(struct run *run, enum rule rule, const struct reply *reply, bool holds,
            const char *expected)
{
    return judge(run, rule, reply, holds, expected, NULL);
}

bool expect_ok(struct run *run, enum rule rule, const struct reply *reply)
{
    if (reply->call.key)
        return expect(run, rule, reply, is_success(reply), "200 or 202");
    return expect(run, rule, reply, reply->status == 200, "200");
}

/* A Host may add members anywhere: its own, or a Form's defaults. */
static bool includes(const json_t *whole, json_t *part)
{
    bool all = json_is_object(part)
                   ? json_is_object(whole)
                   : json_is_array(whole) && json_array_size(whole) == json_array_size(part);
    const char *key;
    json_t *child;
    size_t i;

    if (!json_is_object(part) && !json_is_array(part))
        return json_same(whole, part);
    json_object_foreach(part, key, child)
        all = all && includes(json_object_get(whole, key), child);
    json_array_foreach(part, i, child)
        all = all && includes(json_array_get(whole, i), child);
    return all;
}

bool expect_fields(struct run *run, enum rule rule, const struct reply *reply, const char *format,
                   ...)
{
    json_t *seen = value(run, json_object()), *wanted, *member;
    const char *key;
    va_list args;

    va_start(args, format);
    wanted = value(run, json_vpack_ex(NULL, 0, format, args));
    va_end(args);
    if (!is_success(reply))
        return expect_ok(run, rule, reply);
    json_object_foreach(wanted, key, member) {
        json_t *given = json_object_get(reply->json, key);

        /* A member that is missing or malformed has been blamed already. */
        json_object_set(seen, key,
                        reply->flaw && (!given || streq(key, reply->flaw)) ? member : given);
    }
    return judge(run, rule, reply, includes(seen, wanted), json_text(run, wanted),
                 text(run, "%s in %s", json_text(run, seen), describe_answer(run, reply)));
}

bool is_problem(struct run *run, const struct reply *reply, const char *problems)
{
    const char *code = field(reply, "code");

    if (streq(problems, ANY_REFUSAL))
        return reply->status / 100 == 4;
    /* Without a code it is no Problem, which has been blamed already. */
    return reply->status && strstr(text(run, "%s ", problems),
                                   text(run, "%d %s%s", reply->status, code, *code ? " " : ""));
}

bool expect_problem(struct run *run, enum rule rule, const struct reply *reply,
                    const char *problems)
{
    return expect(run, rule, reply, is_problem(run, reply, problems), problems);
}

/* The fixture that got furthest knows best what is missing. */
void untested(struct run *run, enum rule rule, const char *needs)
{
    struct verdict *verdict = &run->verdicts[rule];
    size_t requests = 0;

    for (const struct reply *reply = run->replies; reply; reply = reply->earlier)
        requests++;
    if (run->halted || (verdict->needs && requests <= verdict->needs_after))
        return;
    free(verdict->needs);
    verdict->needs = xstrdup(needs);
    verdict->needs_after = requests;
}

void halt(struct run *run, const char *needs)
{
    if (run->halted)
        return;
    snprintf(run->why, sizeof run->why, "%s", needs);
    for (const struct rule_row *row = run->group + 1; row->rule && !run->cleaning; row++)
        untested(run, row->rule, needs);
    run->halted = true;
}

bool require(struct run *run, bool passed)
{
    if (!passed && !run->halted)
        halt(run, run->cleaning ? "the Host's answers cannot be used"
                                : text(run, "a pass of %s", rule_id(run, run->last_failed)));
    return passed;
}

void require_passed(struct run *run, enum rule rule)
{
    if (run->fixture && run->verdicts[rule].failed_with == run->fixture)
        halt(run, text(run, "a pass of %s", rule_id(run, rule)));
}

void stop(struct run *run, const char *format, ...)
{
    char why[sizeof run->why];
    va_list args;

    if (run->halted)
        return;
    va_start(args, format);
    vsnprintf(why, sizeof why, format, args);
    va_end(args);
    if (!run->stopped && !run->cleaning)
        error_set(&run->session->error, "%s", why);
    run->stopped |= !run->cleaning;
    snprintf(run->why, sizeof run->why, "%s", why);
    run->halted = true;
}
