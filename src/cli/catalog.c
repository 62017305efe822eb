#include "cli/catalog.h"

#include "cli/suggestion.h"

const char *form_label(struct session *session, const char *url)
{
    AUTO_FREE char *label = form_abbreviate(url);
    const char *plain = after_prefix(url, "https://");

    return label ? session_keep(session, label) : plain ? plain : url;
}

json_t *items_fetch(struct session *session, const tako_call *call)
{
    json_auto_t *items = json_array();

    if (tako_call_list(session->client, call, item_append, items, &session->api) < 0)
        return NULL;
    return TAKE(items);
}

bool extension_missing(struct session *session)
{
    json_auto_t *caller = NULL;

    return session->client->discovery.json &&
           tako_whoami(&caller, session->client, NULL) == TAKO_ENOTFOUND;
}

int extension_failed(struct session *session)
{
    if (!extension_missing(session))
        return api_failed(session);
    return error_set(&session->error,
                     "`tako %s` needs Tako's extension routes, and %s does not have them",
                     session->command->name, tako_client_origin(session->client));
}

int descriptors_fetch(json_t **out, struct session *session)
{
    if (!session->descriptors &&
        forms_describe(&session->descriptors, session->client, &session->api) < 0)
        return api_failed(session);
    *out = json_incref(session->descriptors);
    return 0;
}

const char *form_resolve(struct session *session, const char *text)
{
    AUTO_FREE char *expanded = form_expand(text);
    json_auto_t *descriptors = NULL;
    json_auto_t *kinds = json_object();
    const char *url, *found = NULL;
    json_t *descriptor;

    if (expanded)
        return session_keep(session, expanded);
    if (descriptors_fetch(&descriptors, session) < 0)
        return NULL;
    json_object_foreach(descriptors, url, descriptor) {
        const char *kind = json_get_text(descriptor, "kind");

        json_object_set(kinds, kind, json_null());
        if (strcasecmp(kind, text) != 0 && !streq(form_label(session, url), text))
            continue;
        if (found) {
            error_set(&session->error, "%s may be %s or %s; give the URL", text, found, url);
            return NULL;
        }
        found = url;
    }
    if (found)
        return session_keep(session, found);
    error_set(&session->error, "%s is no Form on this Host", text);
    hint(session, descriptors ? "`tako forms` lists them"
                              : "give its exact https URL, or Kind@version for an Edge Form");
    hint_nearest(session, text, kinds, "");
    return NULL;
}

int offering_choose(json_t **out, struct session *session, const char *form, const char *space,
                    const char *wanted)
{
    tako_error error;

    if (offering_find(out, session->client, form, space, wanted, &error) == 0)
        return 0;
    if (!streq(error.problem, NO_OFFERING_CHOSEN)) {
        session->api = error;
        return api_failed(session);
    }
    error_set(&session->error, "%s", error.message);
    return session->client->discovery.offerings
               ? hint(session, "`tako offerings %s` describes them", form)
               : -1;
}

json_t *readable_spaces(struct session *session)
{
    json_auto_t *caller = NULL, *items = NULL;
    json_t *item;
    size_t i;

    if (tako_whoami(&caller, session->client, NULL) < 0 ||
        !(items =
              items_fetch(session, &(tako_call){TAKO_INIT, .extension = true, .path = "/spaces"})))
        return NULL;

    json_t *names = json_object();

    json_array_foreach(items, i, item)
        if (json_get_text(item, "name") && caller_may_read(caller, json_get_text(item, "name")))
            json_object_set(names, json_get_text(item, "name"), json_null());
    return names;
}

int space_check(struct session *session, const char *space)
{
    json_auto_t *names = readable_spaces(session);

    if (!names || json_object_get(names, space))
        return 0;
    error_set(&session->error, "there is no Space %s that you may read", space);
    hint(session, "`tako admin spaces list` shows your Spaces, and `tako whoami` your grants");
    return hint_nearest(session, space, names, "");
}

json_t *extension_ask(struct session *session, const char *method, const char *path,
                      const json_t *body)
{
    json_auto_t *empty = streq(method, "DELETE") || streq(method, "GET") ? NULL : json_object();
    tako_call call = {TAKO_INIT, .method = method, .extension = true, .path = path,
                      .body = body ? body : empty};
    json_t *answer = NULL;

    if (!path || session_connect(session) < 0)
        return NULL;
    if (tako_call_run(&answer, session->client, &call, &session->api) == 0)
        return answer;
    extension_failed(session);
    if (session->api.code == TAKO_EUNCERTAIN && *session->hint.message)
        hint(session, "list them to see whether it took effect");
    return NULL;
}

json_t *extension_list(struct session *session, const char *path, const char *const *query)
{
    if (!path || session_connect(session) < 0)
        return NULL;

    json_t *items = items_fetch(
        session, &(tako_call){TAKO_INIT, .extension = true, .path = path, .query = query});
    if (!items)
        extension_failed(session);
    return items;
}
