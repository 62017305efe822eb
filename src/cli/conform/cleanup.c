/*
 * Cleaning up. A group's replies are the record of what it may have made, and a Resource is deleted
 * only if it bears the very name that was sent: a faulty Host cannot point us at someone else's.
 */
#include "cli/conform/subject.h"

enum {
    MAX_ATTEMPTS = 5,
    BACKOFF_MS = 20,
};

static bool is_absent(const struct reply *reply)
{
    return reply->status == 404 || reply->status == 410;
}

static bool was_deleted(const struct run *run, const char *uid)
{
    for (const struct reply *reply = run->replies; reply; reply = reply->earlier)
        if (streq(field(reply, "resourceUid"), uid) && streq(field(reply, "action"), "delete") &&
            streq(field(reply, "status"), "succeeded"))
            return true;
    return false;
}

/* One try, and true if nothing of ours is there any more. */
static bool delete_once(struct run *run, const char *uid, const char *name)
{
    struct reply *resource = get(run, "/resources/%s", uid);
    double generation = json_number_value(json_object_get(resource->json, "generation"));

    if (is_absent(resource) || (*field(resource, "name") && !streq(field(resource, "name"), name)))
        return true;
    if (!streq(field(resource, "name"), name)) {
        halt(run, text(run, "reading it gives %d %s", resource->status, field(resource, "code")));
        return was_deleted(run, uid);
    }

    struct call call = delete_call(run, uid, 0);
    call.generation = text(run, "%.0f", generation);

    const struct reply *reply = ask(run, call);
    if (is_accepted(reply))
        reply = follow(run, reply);
    else if (is_problem(run, reply, "409 resource_busy"))
        follow(run, get(run, "/operations/%s", encoded(run, field(resource, "lastOperation"))));
    if (is_absent(reply) || streq(field(reply, "status"), "succeeded"))
        return true;
    halt(run, text(run, "its delete gives %d %s", reply->status, json_text(run, reply->json)));
    return false;
}

static void leave(struct run *run, const char *uid, const char *name)
{
    json_array_append_new(run->left, json_pack("{ss ss ss* so}", "space", run->actor->space, "name",
                                               name, "uid", uid, "why", evidence(run, run->why)));
}

static void delete_resource(struct run *run, const char *uid, const char *name, json_t *handled)
{
    int64_t deadline = clock_steady() + run->timeout_ms;

    /* What one principal cannot find, the other still may. */
    const char *job = text(run, "%d %s %s", run->actor == &run->other, uid ? uid : "", name);

    if (!is_name(str_of(uid)) || !set_add(handled, str_of(job)))
        return;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        run->halted = false;
        if (attempt && !pause_until(run, BACKOFF_MS << attempt, deadline))
            break;
        if (delete_once(run, uid, name))
            return;
    }
    leave(run, uid, name);
}

/* False if the list cannot be read. */
static bool delete_by_name(struct run *run, const char *name, json_t *handled)
{
    run->halted = false;

    struct walk list = walk(run, NO_RULE, list_path(run, text(run, "&name=%s", name)), MAX_PAGES);
    bool listed = !run->halted;
    json_t *item;
    size_t i;

    json_array_foreach(list.items, i, item)
        if (member_is(item, "name", name))
            delete_resource(run, json_get_text(item, "uid"), name, handled);
    return listed;
}

static void clean_up_after(struct run *run, const struct reply *reply, const char *name,
                           json_t *handled)
{
    const char *uid = field(reply, "resourceUid");
    bool unaccounted =
        !*uid && (reply->in_doubt || is_accepted(reply)) && !json_object_get(handled, name);

    run->actor = reply->actor;
    if (*uid || unaccounted)
        json_object_set(handled, name, json_null());
    delete_resource(run, uid, name, handled);
    /* Once a rule has failed, neither a refusal nor a UID is taken on trust. */
    if ((unaccounted || run->last_failed) && is_name(str_of(name)) &&
        !delete_by_name(run, name, handled) && unaccounted)
        leave(run, NULL, name);
}

/* Newest first, so that a Resource goes before those that it needs. */
void clean_up(struct run *run)
{
    json_t *handled = value(run, json_object());

    run->cleaning = true;
    for (const struct reply *reply = run->replies; reply; reply = reply->earlier) {
        const json_t *input = json_object_get(reply->call.body, "input"); /* of a preview */
        const char *name = json_get_text(input ? input : reply->call.body, "name");

        if (name && strstr(name, run->tag) && reply->response)
            clean_up_after(run, reply, name, handled);
    }
    run->cleaning = false;
    run->actor = &run->main;
}
