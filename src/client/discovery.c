/* Discovery is strict: a client that gets an invalid document stops, and repairs nothing. */
#include "base/uri.h"
#include "client/call.h"
#include "client/fields.h"

#define WHAT "the Host's discovery document"
#define AT(member) offsetof(tako_discovery, member)

static const struct field discovery_fields[] = {
    {"/baseUrl", FIELD_TEXT, AT(base_url), false},
    {"/capabilities/offerings", FIELD_BOOL, AT(offerings), false},
    {"/capabilities/previews", FIELD_BOOL, AT(previews), false},
    {"/capabilities/privateInputs", FIELD_BOOL, AT(private_inputs), false},
    {"/limits/maxRequestBytes", FIELD_POSITIVE, AT(max_request_bytes), false},
    {"/limits/maxPageSize", FIELD_POSITIVE, AT(max_page_size), false},
    {"/limits/replayWindowSeconds", FIELD_POSITIVE, AT(replay_window_seconds), false},
    {0},
};

static bool is_https_url(const json_t *value)
{
    struct uri uri;

    return json_is_string(value) && uri_parse(&uri, json_str(value)) && uri_is_https(&uri);
}

static bool are_schemes(const json_t *schemes)
{
    for (size_t i = 0; i < json_array_size(schemes); i++)
        if (!json_string_length(json_array_get(schemes, i)))
            return false;
    return json_array_size(schemes) > 0;
}

static const char *broken_rule(const tako_client *client, const json_t *document)
{
    struct str base = member_str(document, "baseUrl");

    if (!is_form_url(base) || base.ptr[base.len - 1] == '/')
        return "/baseUrl must be " FORM_URL_RULE ", and without a trailing slash";

    AUTO_FREE char *origin = origin_of(base.ptr);
    if (!origin || !streq(origin, client->origin))
        return "/baseUrl must be on the origin that was asked";
    if (!is_https_url(json_object_get(document, "documentation")))
        return "/documentation must be an https URL";
    if (!is_https_url(json_pointer_get(document, "/authentication/documentation")))
        return "/authentication/documentation must be an https URL";
    if (!are_schemes(json_pointer_get(document, "/authentication/schemes")))
        return "/authentication/schemes must list at least one name";
    return NULL;
}

static int read_discovery(tako_client *client, json_t *document, tako_error *error)
{
    tako_discovery discovery = {0};

    if (!member_is(document, "api", API_NAME))
        return fail(error, TAKO_EPROTOCOL, WHAT " is invalid: /api must be " API_NAME);
    if (fields_read(&discovery, discovery_fields, document, WHAT, error) < 0)
        return TAKO_EPROTOCOL;

    const char *rule = broken_rule(client, document);
    if (rule)
        return fail(error, TAKO_EPROTOCOL, WHAT " is invalid: %s (it has the baseUrl %.300s)", rule,
                    discovery.base_url);
    discovery.base_path = strchrnul(discovery.base_url + strlen("https://"), '/');
    discovery.json = json_incref(document);
    client->discovery = discovery;
    return 0;
}

const tako_discovery *tako_client_discover(tako_client *client, tako_error *error)
{
    json_auto_t *document = NULL;
    tako_error cause;

    if (client->discovery.json)
        return &client->discovery;
    if (call_run(&document, client, &(tako_call){TAKO_INIT, .path = DISCOVERY_PATH},
                 &(struct call_terms){.discovery = true}, &cause) < 0) {
        if (cause.code == TAKO_EUNAVAILABLE || cause.code == TAKO_ECANCELED)
            fail_with(error, &cause);
        else
            fail(error, TAKO_EPROTOCOL, "found no Takoform Host at %s" DISCOVERY_PATH ": %s",
                 client->origin, cause.message);
        return NULL;
    }
    /* A callback may have asked, and been answered, while this call waited. */
    if (!client->discovery.json && read_discovery(client, document, error) < 0)
        return NULL;
    return &client->discovery;
}
