/* What holds for every response, whichever check asked for it. */
#include "cli/conform/run.h"

/* A Host may round its times to whole seconds. */
#define ROUNDING_SECONDS 1

static const char *header(const struct reply *reply, const char *name)
{
    return tako_response_header(reply->response, name) ?: "";
}

static void expect_header(struct run *run, enum rule rule, const struct reply *reply,
                          const char *name, bool holds, const char *expected)
{
    const char *found = header(reply, name);

    judge(run, rule, reply, holds, text(run, "%s: %s", name, expected),
          *found ? text(run, "%d with %s: %s", reply->status, name, found)
                 : text(run, "%d without %s", reply->status, name));
}

static void watch_headers(struct run *run, const struct reply *reply)
{
    const char *type = is_success(reply) ? "application/json" : "application/problem+json";
    const char *challenge = reply->status == 401 ? "WWW-Authenticate" : "Allow";

    expect_header(run, RULE_CONTENT_TYPE, reply, "Content-Type",
                  tako_response_is(reply->response, type), type);
    /* These may come before anyone has looked at the credential. */
    if (!reply->call.credential && run->session->token.len && reply->status != 401 &&
        reply->status != 405 && reply->status != 413)
        expect_header(run, RULE_NO_STORE, reply, "Cache-Control",
                      strcasestr(header(reply, "Cache-Control"), "no-store"), "no-store");
    if (reply->status == 401 || reply->status == 405)
        expect_header(run, RULE_CHALLENGE, reply, challenge, *header(reply, challenge), "...");
}

static bool expect_shape(struct run *run, enum rule rule, struct reply *reply, const char *name,
                         json_t *document)
{
    struct violation violation = {.message = "must be JSON, in UTF-8 and without duplicate keys"};

    if (document && schemas_validate(run->schemas, name, document, &violation))
        return expect(run, rule, reply, true, name);

    const char *member = violation.pointer + (*violation.pointer == '/');
    if (rule != RULE_OPERATION_EFFECT)
        reply->flaw = text(run, "%.*s", (int)strcspn(member, "/"), member);
    return expect(run, rule, reply, false,
                  text(run, "%s%s %s", name, violation.pointer, violation.message));
}

static double number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static bool has_status(const json_t *operation, enum op_status status)
{
    return member_is(operation, "status", op_status_names[status]);
}

bool is_finished(const json_t *operation)
{
    return has_status(operation, OP_SUCCEEDED) || has_status(operation, OP_FAILED);
}

/*
 * Polling misses steps, so this asks only whether some path of permitted moves leads there. One
 * does between any two unfinished statuses, but the way back to `queued` is through
 * `waiting_input`, which takes private inputs.
 */
static bool can_reach(const json_t *before, const json_t *now, bool has_inputs)
{
    if (json_same(json_object_get(before, "status"), json_object_get(now, "status")))
        return true;
    return !is_finished(before) &&
           (has_inputs || has_status(before, OP_WAITING_INPUT) || !has_status(now, OP_QUEUED));
}

static void watch_retention(struct run *run, const struct reply *reply, const json_t *before)
{
    /* It ended no sooner than its last unfinished state began. */
    bool just_ended = before && !is_finished(before) && is_finished(reply->json);
    struct str start =
        just_ended ? member_str(before, "updatedAt") : member_str(reply->json, "createdAt");
    int64_t window = run->discovery->replay_window_seconds, from, until;

    if (time_parse(start, &from) && time_parse(member_str(reply->json, "retainUntil"), &until))
        expect(run, RULE_RETENTION, reply, until - from + ROUNDING_SECONDS >= window,
               text(run, "retainUntil at least %lld s after %s", (long long)window,
                    just_ended ? "its end" : "createdAt"));
}

static void watch_acceptance(struct run *run, const struct reply *reply)
{
    const char *url = text(run, "%s/operations/%s", run->discovery->base_url, field(reply, "id"));
    json_t *inputs = json_object_get(reply->call.body, "privateInputs");
    int status = is_finished(reply->json) ? 200 : 202;
    int64_t seconds = 0;

    expect(run, RULE_CHANGE_STATUS, reply, reply->status == status, text(run, "%d", status));
    expect_header(run, RULE_LOCATION, reply, "Location", streq(header(reply, "Location"), url),
                  url);
    str_to_uint(str_of(header(reply, "Retry-After")), JSON_MAX_INTEGER, &seconds);
    if (reply->status == 202 && status == 202)
        expect_header(run, RULE_RETRY_AFTER, reply, "Retry-After", seconds > 0, "1 or more");
    if (inputs && !json_object_get(run->inputs, field(reply, "id")))
        json_object_set(run->inputs, field(reply, "id"), inputs);
}

static void watch_operation(struct run *run, struct reply *reply, bool alone)
{
    const char *id = field(reply, "id");
    json_t *before = json_object_get(run->operations, id);

    if (expect_shape(run, RULE_DOCUMENT_SHAPE, reply, "Operation", reply->json))
        expect_shape(run, RULE_OPERATION_EFFECT, reply, "OperationState", reply->json);
    /* Without these it cannot be followed. */
    if (!require(run, is_name(str_of(id)) && is_name(str_of(field(reply, "resourceUid"))) &&
                          str_index(str_of(field(reply, "status")), op_status_names,
                                    OP_STATUS_COUNT) >= 0))
        return;
    if (is_accepted(reply))
        watch_acceptance(run, reply);
    watch_retention(run, reply, before);
    if (before) {
        expect_fields(run, RULE_OPERATION_IDENTITY, reply, "{sO* sO* sO*}", "resourceUid",
                      json_object_get(before, "resourceUid"), "action",
                      json_object_get(before, "action"), "generation",
                      json_object_get(before, "generation"));
    }
    if (before && alone)
        expect(run, RULE_STATUS_MOVES, reply,
               can_reach(before, reply->json, json_object_get(run->inputs, id)),
               text(run, "a status that can follow %s", json_get_text(before, "status")));
    if (alone || !before)
        json_object_set(run->operations, id, reply->json);
}

static void watch_resource(struct run *run, struct reply *reply)
{
    double observed = number(reply->json, "observedGeneration");

    if (expect_shape(run, RULE_DOCUMENT_SHAPE, reply, "Resource", reply->json))
        expect(run, RULE_OBSERVATION, reply,
               observed <= number(reply->json, "generation") &&
                   (observed == 0 || *field(reply, "observedAt")),
               "observedGeneration of at most generation, and observedAt unless it is 0");
}

static void watch_page(struct run *run, struct reply *reply, const char *name)
{
    const char *asked = strstr(reply->call.path, "&limit=");
    int64_t limit = run->discovery->max_page_size;

    if (asked && strtoll(asked + strlen("&limit="), NULL, 10) > 0)
        limit = strtoll(asked + strlen("&limit="), NULL, 10);
    if (expect_shape(run, RULE_DOCUMENT_SHAPE, reply, name, reply->json))
        expect(run, RULE_PAGE_SIZE, reply,
               (int64_t)json_array_size(json_object_get(reply->json, "items")) <= limit,
               text(run, "at most %lld items", (long long)limit));
}

void watch(struct run *run, struct reply *reply, bool alone)
{
    const char *path = reply->call.path;

    secrets_watch(run, reply);
    /* Discovery has rules of its own, and neither a redirect nor a gateway need speak JSON. */
    if (!is_success(reply) && (reply->status / 100 != 4 || !run->discovery))
        return;
    if (is_accepted(reply) && reply->status == 204) {
        require(run, expect(run, RULE_CHANGE_STATUS, reply, false, "200 or 202"));
        return;
    }
    watch_headers(run, reply);
    if (!is_success(reply)) {
        if (expect_shape(run, RULE_PROBLEM_SHAPE, reply, "Problem", reply->json))
            expect(run, RULE_PROBLEM_SHAPE, reply, number(reply->json, "status") == reply->status,
                   text(run, "a Problem whose status is %d", reply->status));
    } else if (is_accepted(reply) || after_prefix(path, "/operations/")) {
        watch_operation(run, reply, alone);
    } else if (after_prefix(path, "/resources/")) {
        watch_resource(run, reply);
    } else if (after_prefix(path, "/resources")) {
        watch_page(run, reply, "Resources");
    } else if (after_prefix(path, "/offerings")) {
        watch_page(run, reply, "Offerings");
    } else if (!streq(path, DISCOVERY_PATH)) {
        expect_shape(run, RULE_DOCUMENT_SHAPE, reply,
                     after_prefix(path, "/support") ? "Support" : "Preview", reply->json);
    }
}

/* The rules of this group are judged as the others run. */
void check_responses(struct run *run)
{
    untested(run, RULE_RETRY_AFTER, "a fixture whose changes are answered with 202");
    untested(run, RULE_PRIVATE_SECRECY, "a fixture with `privateInputs` of 8 bytes or more");
    untested(run, RULE_CREDENTIAL_SECRECY, "a token of 8 bytes or more");
    halt(run, "a fixture whose Resources can be made");
}
