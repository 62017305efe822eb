#include "client/forms.h"

#include "base/embedded.h"

#include <ctype.h>
#include <stdio.h>

extern const struct embedded known_forms[];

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

char *form_abbreviate(const char *url)
{
    struct str rest = str_of(after_prefix(url, EDGE_FORMS));

    if (!rest.len || rest.ptr[--rest.len] != '/' || !is_kind_and_version(rest, '/'))
        return NULL;

    char *label = xstrndup(rest.ptr, rest.len);
    *strchr(label, '/') = '@';
    return label;
}

static int add_descriptor(json_t *item, void *descriptors)
{
    if (json_get_text(item, "url") && json_get_text(item, "kind"))
        json_object_set(descriptors, json_get_text(item, "url"), item);
    return 0;
}

int forms_describe(json_t **out, tako_client *client, tako_error *error)
{
    json_auto_t *caller = NULL, *descriptors = json_object();
    tako_call call = {TAKO_INIT, .extension = true, .path = "/forms"};
    int code = tako_whoami(&caller, client, error);

    if (code < 0)
        return code == TAKO_ENOTFOUND ? 0 : code;
    code = tako_call_list(client, &call, add_descriptor, descriptors, error);
    if (code == 0)
        *out = TAKE(descriptors);
    return code;
}

json_t *form_built_in(const char *url)
{
    for (const struct embedded *file = known_forms; file->path; file++) {
        struct error ignored;
        json_auto_t *document = json_parse(embedded_find(known_forms, file->path), 0, &ignored);

        if (member_is(document, "url", url))
            return TAKE(document);
    }
    return NULL;
}

int item_append(json_t *item, void *items)
{
    return json_array_append(items, item);
}

static int refuse_choice(const tako_discovery *discovery, const json_t *offerings, const char *form,
                         const char *wanted, tako_error *error)
{
    const char *terms = json_get_text(json_array_get(offerings, 0), "termsUrl");
    tako_error why = {.code = TAKO_EINVALID, .problem = NO_OFFERING_CHOSEN};
    struct error text;
    AUTO_BUF ids = {0};
    json_t *offering;
    size_t i;

    json_array_foreach(offerings, i, offering)
        buf_printf(&ids, "%s%s", i ? ", " : "", json_get_text(offering, "id"));
    if (!discovery->offerings)
        error_set(&text, "this Host has no Offerings, so name none");
    else if (!ids.len)
        error_set(&text, "this Host has no Offering of %s in this Space", form);
    else if (wanted)
        error_set(&text, "there is no Offering %s; choose from: %s", wanted, ids.ptr);
    else if (json_array_size(offerings) == 1)
        error_set(&text, "the Offering %s has terms (%s), so you must name it yourself", ids.ptr,
                  terms ? terms : "");
    else
        error_set(&text, "this Form needs an Offering; choose from: %s", ids.ptr);
    snprintf(why.message, sizeof why.message, "%s", text.message);
    return fail_with(error, &why);
}

int offering_find(json_t **out, tako_client *client, const char *form, const char *space,
                  const char *wanted, tako_error *error)
{
    json_auto_t *offerings = json_array();
    tako_error cause;
    const tako_discovery *discovery = tako_client_discover(client, &cause);
    json_t *offering;
    size_t i;

    if (!discovery || (discovery->offerings &&
                       tako_offering_list(client, form, space, item_append, offerings, &cause) < 0))
        return fail_with(error, &cause);
    if (!discovery->offerings && !wanted)
        return 0;
    json_array_foreach(offerings, i, offering) {
        const char *id = json_get_text(offering, "id");

        if (!id || !json_get_text(offering, "revision"))
            return fail(error, TAKO_EPROTOCOL, "the Host's Offering lacks `id` or `revision`");
        if (wanted ? streq(id, wanted)
                   : json_array_size(offerings) == 1 && !json_object_get(offering, "termsUrl")) {
            *out = json_incref(offering);
            return 0;
        }
    }
    return refuse_choice(discovery, offerings, form, wanted, error);
}

void referrers_put(struct buf *out, tako_client *client, const char *uid)
{
    AUTO_FREE char *path = xasprintf("/resources/%s/referrers", uid);
    json_auto_t *page = NULL;
    json_t *item;
    size_t i;

    tako_call_run(&page, client, &(tako_call){TAKO_INIT, .extension = true, .path = path}, NULL);
    json_array_foreach(json_object_get(page, "items"), i, item)
        if (json_get_text(item, "name"))
            buf_printf(out, " %s", json_get_text(item, "name"));
}

bool caller_may_read(const json_t *caller, const char *space)
{
    return json_is_true(json_object_get(caller, "admin")) ||
           json_has_text(json_object_get(json_object_get(caller, "grants"), space), "read");
}
