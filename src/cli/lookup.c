#include "cli/lookup.h"

#include "cli/catalog.h"
#include "cli/suggestion.h"

json_t *some_names(struct session *session)
{
    const char *query[] = {"space", session->space, NULL};
    json_auto_t *page = NULL;
    json_t *names = json_object(), *item;
    size_t i;

    tako_call_run(&page, session->client,
                  &(tako_call){TAKO_INIT, .path = "/resources", .query = query}, NULL);
    json_array_foreach(json_object_get(page, "items"), i, item)
        json_object_set(names, json_get_text(item, "name"), json_null());
    return names;
}

tako_resource *resource_lookup(struct session *session, const char *name)
{
    tako_resource *resource = NULL;
    bool by_uid = flag_given(session, "uid");
    int code = by_uid ? tako_resource_get(&resource, session->client, name, &session->api)
                      : tako_resource_find(&resource, session->client, session->space, name,
                                           &session->api);

    if (code < 0)
        api_failed(session);
    if (code == TAKO_ENOTFOUND && !by_uid) {
        json_auto_t *names = some_names(session);

        hint(session, "`tako list --all-spaces` shows what there is");
        hint_nearest(session, name, names, "");
        if (!json_object_size(names) && space_check(session, session->space) < 0)
            session->api.code = TAKO_EREFUSED; /* so that nobody takes the Resource for gone */
    }
    return resource;
}

const char *space_filter(const struct session *session)
{
    return flag_given(session, "all-spaces") ? NULL : session->space;
}

struct found {
    const char *space, *name;
    json_t *json;
};

static int by_space_and_name(const void *left, const void *right)
{
    const struct found *a = left, *b = right;
    int order = strcmp(a->space, b->space);

    return order ? order : strverscmp(a->name, b->name);
}

static int collect(const tako_resource *resource, void *all)
{
    struct found found = {resource->space, resource->name, json_incref(resource->json)};

    buf_add(all, &found, sizeof found);
    return 0;
}

json_t *resources_fetch(struct session *session)
{
    const char *form = flag_value(session, "form");
    AUTO_BUF all = {0};

    if (form && !(form = form_resolve(session, form)))
        return NULL;

    tako_filter filter = {TAKO_INIT, .space = space_filter(session), .form = form};
    int code = tako_resource_list(session->client, &filter, collect, &all, &session->api);
    struct found *found = (struct found *)all.ptr;
    size_t count = all.len / sizeof *found;
    json_auto_t *resources = json_array();

    if (count)
        qsort(found, count, sizeof *found, by_space_and_name);
    for (size_t i = 0; i < count; i++)
        json_array_append_new(resources, found[i].json);
    if (code < 0)
        api_failed(session);
    else if (count || !filter.space || space_check(session, filter.space) == 0)
        return TAKE(resources);
    return NULL;
}
