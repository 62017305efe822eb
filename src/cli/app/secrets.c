/* A Version's secrets, each from the environment variable of its name. */
#include "cli/app/app.h"
#include "cli/private.h"

json_t *secret_sources(const json_t *spec)
{
    const json_t *names = json_object_get(spec, "requiredSensitiveVars");
    json_t *sources = json_array_size(names) ? json_object() : NULL, *name;
    size_t i;

    json_array_foreach(names, i, name)
        json_object_set_new(sources, json_string_value(name), json_pack("{sO}", "env", name));
    return sources;
}

/*
 * Nothing that we could read depends on a secret, so the Host compares: it accepts an update of a
 * Version only with the values that it holds, and a preview of that changes nothing.
 */
int has_same_secrets(struct session *session, json_t *version)
{
    json_auto_t *sources = secret_sources(json_object_get(version, "spec"));
    struct error unset;

    if (!sources)
        return true;

    json_auto_t *values = private_inputs_read(sources, &unset), *preview = NULL;
    AUTO_RESOURCE resource = NULL;

    if (!values)
        return false;
    tako_resource_from_json(&resource, version, NULL);

    tako_change change = {TAKO_INIT,
                          .action = TAKO_UPDATE,
                          .uid = resource->uid,
                          .generation = resource->generation,
                          .spec = resource->spec,
                          .private_inputs = values};
    int code = tako_change_preview(&preview, session->client, &change, &session->api);

    if (code < 0 && code != TAKO_EREFUSED)
        return api_failed(session);
    return json_is_true(json_object_get(preview, "valid"));
}
