/* The routes that only read. */
#include "client/call.h"
#include "client/fields.h"

enum {
    MAX_LIST_RESTARTS = 3,
    /* A Host without the extension may answer it with anything, a 5xx included. */
    WHOAMI_RETRY_MS = 2000,
};

static int get_by_id(json_t **out, tako_client *client, const char *collection, const char *id,
                     tako_error *error)
{
    if (check_name("an identifier", id, error) < 0)
        return TAKO_EINVALID;

    AUTO_FREE char *path = xasprintf("/%s/%s", collection, id);
    return tako_call_run(out, client, &(tako_call){TAKO_INIT, .path = path}, error);
}

int tako_resource_get(tako_resource **out, tako_client *client, const char *uid, tako_error *error)
{
    json_auto_t *answer = NULL;
    int code = get_by_id(&answer, client, "resources", uid, error);

    return code < 0 ? code : tako_resource_from_json(out, answer, error);
}

int tako_operation_get(tako_operation **out, tako_client *client, const char *id, tako_error *error)
{
    json_auto_t *answer = NULL;
    int code = get_by_id(&answer, client, "operations", id, error);

    return code < 0 ? code : tako_operation_from_json(out, answer, error);
}

static int visit_page(const json_t *page, tako_item_cb visit, void *payload, tako_error *error)
{
    json_t *items = json_object_get(page, "items"), *item;
    size_t i;

    if (!json_is_array(items) ||
        !(json_get_text(page, "nextCursor") || json_is_null(json_object_get(page, "nextCursor"))))
        return fail(error, TAKO_EPROTOCOL, "the Host's page lacks `items` or `nextCursor`");
    json_array_foreach(items, i, item) {
        int result = visit(item, payload);

        if (result)
            return result;
    }
    return 0;
}

int tako_call_list(tako_client *client, const tako_call *call, tako_item_cb visit, void *payload,
                   tako_error *error)
{
    json_auto_t *seen = json_object();
    size_t count = 0;

    while (call->query && call->query[count])
        count += 2;

    AUTO_FREE const char **query = xcalloc(count + 3, sizeof *query);
    tako_call next = *call;

    if (count)
        memcpy(query, call->query, count * sizeof *query);
    query[count] = "cursor";
    next.query = query;
    for (;;) {
        json_auto_t *page = NULL;
        int result = tako_call_run(&page, client, &next, error);

        if (result == 0)
            result = visit_page(page, visit, payload, error);

        const char *cursor = json_get_text(page, "nextCursor");
        if (result || !cursor)
            return result;
        if (json_object_get(seen, cursor))
            return fail(error, TAKO_EPROTOCOL, "the Host's list goes round in a circle");
        json_object_set(seen, cursor, json_object_get(page, "nextCursor"));
        query[count + 1] = cursor;
    }
}

struct listing {
    const tako_filter *filter;
    tako_resource_cb visit;
    void *payload;
    struct buf last_uid;
    bool catching_up; /* after a restart, with what was already visited */
    tako_error error;
};

static bool matches(const char *wanted, const char *value)
{
    return !wanted || streq(wanted, value);
}

static int visit_resource(json_t *item, void *payload)
{
    AUTO_RESOURCE resource = NULL;
    struct listing *listing = payload;
    const tako_filter *filter = listing->filter;

    if (tako_resource_from_json(&resource, item, &listing->error) < 0)
        return TAKO_EPROTOCOL;
    /* Callers delete what a list gives them, so it must be what they asked for. */
    if (!matches(filter->space, resource->space) || !matches(filter->name, resource->name) ||
        !matches(filter->form, resource->form))
        return fail(&listing->error, TAKO_EPROTOCOL, "the Host's list ignores its filters");
    if (strcmp(resource->uid, buf_str(&listing->last_uid).ptr) <= 0)
        return listing->catching_up
                   ? 0
                   : fail(&listing->error, TAKO_EPROTOCOL, "the Host's list is out of order");
    listing->catching_up = false;
    listing->last_uid.len = 0;
    buf_puts(&listing->last_uid, resource->uid);
    return listing->visit(resource, listing->payload);
}

int tako_resource_list(tako_client *client, const tako_filter *filter, tako_resource_cb visit,
                       void *payload, tako_error *error)
{
    const char *query[] = {"space", filter->space, "name", filter->name,
                           "form",  filter->form,  NULL};
    tako_call call = {TAKO_INIT, .path = "/resources", .query = query};
    struct listing listing = {.filter = filter, .visit = visit, .payload = payload};
    int result, restarts = 0;

    if (check_version(filter->version, error) < 0 ||
        (filter->space && check_name("a Space", filter->space, error) < 0) ||
        (filter->name && check_name("a name", filter->name, error) < 0))
        return TAKO_EINVALID;
    do {
        listing.error = (tako_error){0};
        listing.catching_up = restarts > 0;
        result = tako_call_list(client, &call, visit_resource, &listing, &listing.error);
    } while (streq(listing.error.problem, "cursor_expired") && restarts++ < MAX_LIST_RESTARTS);
    buf_free(&listing.last_uid);
    return listing.error.code ? fail_with(error, &listing.error) : result;
}

static int take_first(const tako_resource *resource, void *out)
{
    tako_resource_from_json(out, resource->json, NULL);
    return 1;
}

int tako_resource_find(tako_resource **out, tako_client *client, const char *space,
                       const char *name, tako_error *error)
{
    if (!space || !name)
        return fail(error, TAKO_EINVALID, "a Resource is found by both its Space and its name");

    tako_filter filter = {TAKO_INIT, .space = space, .name = name};
    int result = tako_resource_list(client, &filter, take_first, out, error);

    if (result == 0)
        return fail(error, TAKO_ENOTFOUND, "no Resource is named %s in the Space %s", name, space);
    return result < 0 ? result : 0;
}

int tako_offering_list(tako_client *client, const char *form, const char *space, tako_item_cb visit,
                       void *payload, tako_error *error)
{
    const char *query[] = {"form", form, "space", space, NULL};

    return tako_call_list(client, &(tako_call){TAKO_INIT, .path = "/offerings", .query = query},
                          visit, payload, error);
}

int tako_form_support(tako_support *out, tako_client *client, const char *form, tako_error *error)
{
    static const struct field fields[] = {
        {"/supported", FIELD_BOOL, offsetof(tako_support, supported), false},
        {"/privateInputs", FIELD_BOOL, offsetof(tako_support, private_inputs), false},
        {0},
    };
    const char *query[] = {"form", form, NULL};
    tako_call call = {TAKO_INIT, .path = "/support", .query = query};
    json_auto_t *answer = NULL;
    tako_support support;
    int code = tako_call_run(&answer, client, &call, error);

    if (code == 0)
        code = fields_read(&support, fields, answer, "the Host's Support", error);
    if (code == 0)
        *out = support;
    return code;
}

/* Sets `client->caller`, to null for a Host without the route. */
static int ask_caller(tako_client *client, tako_error *error)
{
    tako_call call = {TAKO_INIT, .extension = true, .path = "/whoami"};
    json_auto_t *answer = NULL;
    tako_error cause;

    if (!tako_client_discover(client, &cause))
        return fail_with(error, &cause);

    int code =
        call_run(&answer, client, &call, &(struct call_terms){.retry_ms = WHOAMI_RETRY_MS}, &cause);
    if (code == TAKO_EUNAVAILABLE || code == TAKO_ECANCELED ||
        (code == TAKO_EREFUSED && (cause.status == 401 || cause.status == 429)))
        return fail_with(error, &cause);
    if (!client->caller)
        client->caller = json_get_text(answer, "host") && json_get_text(answer, "name")
                             ? TAKE(answer)
                             : json_null();
    return 0;
}

int tako_whoami(tako_json **out, tako_client *client, tako_error *error)
{
    int code = client->caller ? 0 : ask_caller(client, error);

    if (code < 0)
        return code;
    if (json_is_null(client->caller))
        return fail(error, TAKO_ENOTFOUND, "%s does not have Tako's extension routes",
                    client->origin);
    *out = json_incref(client->caller);
    return 0;
}
