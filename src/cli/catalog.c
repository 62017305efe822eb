#include "cli/catalog.h"

#include "cli/suggestion.h"

#include <ctype.h>

#define EDGE_FORMS "https://edge.forms.takoform.com/forms/"

/* Whether `text` is a kind, `separator` and a version. */
static bool is_kind_and_version(struct str text, char separator)
{
    const char *at = memchr(text.ptr, separator, text.len);

    return at && is_name((struct str){text.ptr, (size_t)(at - text.ptr)}) &&
           is_name((struct str){at + 1, text.len - (size_t)(at + 1 - text.ptr)}) &&
           isdigit((unsigned char)at[1]);
}

char *form_expand(const char *text)
{
    int kind = (int)strcspn(text, "@");

    if (is_kind_and_version(str_of(text), '@'))
        return xasprintf(EDGE_FORMS "%.*s/%s/", kind, text, text + kind + 1);
    return is_form_url(str_of(text)) ? xstrdup(text) : NULL;
}

const char *form_label(struct session *session, const char *url)
{
    struct str rest = str_of(after_prefix(url, EDGE_FORMS));
    const char *plain = after_prefix(url, "https://");

    if (!rest.len || rest.ptr[--rest.len] != '/' || !is_kind_and_version(rest, '/'))
        return plain ? plain : url;

    char *label = pool_copy(&session->strings, rest.ptr, rest.len);
    *strchr(label, '/') = '@';
    return label;
}

static int append_item(json_t *item, void *items)
{
    return json_array_append(items, item);
}

json_t *items_fetch(struct session *session, const tako_call *call)
{
    json_auto_t *items = json_array();

    if (tako_call_list(session->client, call, append_item, items, &session->api) < 0)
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

static int load_descriptors(struct session *session)
{
    json_auto_t *caller = NULL;
    int code = tako_whoami(&caller, session->client, &session->api);

    if (code < 0)
        return code == TAKO_ENOTFOUND ? 0 : api_failed(session);

    json_auto_t *items =
        items_fetch(session, &(tako_call){TAKO_INIT, .extension = true, .path = "/forms"});
    json_t *item;
    size_t i;

    if (!items)
        return api_failed(session);
    session->descriptors = json_object();
    json_array_foreach(items, i, item)
        if (json_get_text(item, "url") && json_get_text(item, "kind"))
            json_object_set(session->descriptors, json_get_text(item, "url"), item);
    return 0;
}

int descriptors_fetch(json_t **out, struct session *session)
{
    if (!session->descriptors && load_descriptors(session) < 0)
        return -1;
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

static int refuse_choice(struct session *session, const json_t *offerings, const char *form,
                         const char *wanted)
{
    const char *terms = json_get_text(json_array_get(offerings, 0), "termsUrl");
    AUTO_BUF ids = {0};
    json_t *offering;
    size_t i;

    json_array_foreach(offerings, i, offering)
        buf_printf(&ids, "%s%s", i ? ", " : "", json_get_text(offering, "id"));
    if (!ids.len)
        return error_set(&session->error, "this Host has no Offering of %s in this Space", form);
    if (wanted)
        error_set(&session->error, "there is no Offering %s; choose from: %s", wanted, ids.ptr);
    else if (json_array_size(offerings) == 1)
        error_set(&session->error, "the Offering %s has terms (%s), so you must name it yourself",
                  ids.ptr, terms ? terms : "");
    else
        error_set(&session->error, "this Form needs an Offering; choose from: %s", ids.ptr);
    return hint(session, "`tako offerings %s` describes them", form);
}

int offering_choose(json_t **out, struct session *session, const char *form, const char *space,
                    const char *wanted)
{
    const tako_discovery *discovery = tako_client_discover(session->client, &session->api);
    json_auto_t *offerings = json_array();
    json_t *offering;
    size_t i;

    if (!discovery)
        return api_failed(session);
    if (!discovery->offerings)
        return wanted ? error_set(&session->error, "this Host has no Offerings, so name none") : 0;
    if (tako_offering_list(session->client, form, space, append_item, offerings, &session->api) < 0)
        return api_failed(session);
    json_array_foreach(offerings, i, offering) {
        const char *id = json_get_text(offering, "id");

        if (!id || !json_get_text(offering, "revision"))
            return error_set(&session->error, "the Host's Offering lacks `id` or `revision`");
        if (wanted ? streq(id, wanted)
                   : json_array_size(offerings) == 1 && !json_object_get(offering, "termsUrl")) {
            *out = json_incref(offering);
            return 0;
        }
    }
    return refuse_choice(session, offerings, form, wanted);
}

static bool may_read(const json_t *caller, const char *space)
{
    json_t *grant = json_object_get(json_object_get(caller, "grants"), space), *permission;
    size_t i;

    json_array_foreach(grant, i, permission)
        if (str_equal(json_str(permission), STR("read")))
            return true;
    return json_is_true(json_object_get(caller, "admin"));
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
        if (json_get_text(item, "name") && may_read(caller, json_get_text(item, "name")))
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
