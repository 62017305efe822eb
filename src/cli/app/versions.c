/* An app's Versions: their names, their order and their shares. */
#include "cli/app/app.h"

#include <inttypes.h>

int64_t version_number(const json_t *resource)
{
    int64_t number;

    if (!resource_is(resource, FORM_VERSION))
        return 0;

    const char *digits = after_prefix(strchr(json_get_text(resource, "name"), '.'), ".v");

    return digits && str_to_uint(str_of(digits), JSON_MAX_INTEGER, &number) ? number : 0;
}

int64_t version_weight(const struct app *app, const json_t *version)
{
    json_t *entry;
    size_t i;

    json_array_foreach(json_pointer_get(app_part(app, "deployment"), "/spec/versions"), i, entry)
        if (json_holds(entry, json_object_get(version, "uid")))
            return json_get_int(entry, "weight");
    return 0;
}

json_t *version_below(const struct app *app, int64_t limit)
{
    json_t *best = NULL, *resource;
    const char *name;

    json_object_foreach(app->resources, name, resource)
        if (version_number(resource) < limit && version_number(resource) > version_number(best))
            best = resource;
    return best;
}

json_t *version_stable(const struct app *app, const char *other_than)
{
    json_t *best = NULL, *resource;
    const char *name;

    json_object_foreach(app->resources, name, resource)
        if (version_number(resource) && version_weight(app, resource) &&
            !(other_than && streq(name, other_than)) &&
            (!best || version_number(resource) < version_number(best)))
            best = resource;
    return best;
}

const char *version_next_name(const struct app *app)
{
    return app_part_name(app, "v%" PRId64, app->last_number + 1);
}

const char *version_probe_name(const struct app *app, const json_t *spec)
{
    AUTO_FREE char *digest = digest_of(spec);

    return app_part_name(app, "probe-%.8s", digest);
}

bool version_is_probe(const struct app *app, const json_t *resource)
{
    return resource_is(resource, FORM_VERSION) &&
           after_prefix(json_get_text(resource, "name"), app_part_name(app, "probe-"));
}

bool data_is_served(const struct app *app, const json_t *data)
{
    const char *name;
    json_t *resource;

    json_object_foreach(app->resources, name, resource)
        if (version_weight(app, resource) &&
            (resource_refers_to(resource, data) || takes_dead_letters(app, data, resource)))
            return true;
    return false;
}
