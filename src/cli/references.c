#include "cli/references.h"

#include "cli/catalog.h"
#include "wire/descriptor.h"

struct walk {
    const char *member;
    int (*visit)(json_t *reference, const char *target, void *payload);
    void *payload;
};

static const char *target_of(const struct walk *walk, const json_t *value)
{
    return json_object_size(value) == 1 ? json_get_text(value, walk->member) : NULL;
}

static int visit_place(const struct reference *place, void *context)
{
    const struct walk *walk = context;
    const char *target = target_of(walk, place->value);

    return target ? walk->visit(place->value, target, walk->payload) : 0;
}

static int visit_shapes(const struct walk *walk, json_t *value, bool is_spec)
{
    const char *key, *target = is_spec ? NULL : target_of(walk, value);
    json_t *child;
    size_t i;
    int result = 0;

    if (target)
        return walk->visit(value, target, walk->payload);
    json_object_foreach(value, key, child)
        result = result ?: visit_shapes(walk, child, false);
    json_array_foreach(value, i, child)
        result = result ?: visit_shapes(walk, child, false);
    return result;
}

int references_each(const json_t *descriptor, json_t *spec, const char *member,
                    int (*visit)(json_t *reference, const char *target, void *payload),
                    void *payload)
{
    struct walk walk = {member, visit, payload};

    if (!descriptor)
        return visit_shapes(&walk, spec, true);
    return references_each_at(json_object_get(descriptor, "references"), spec, visit_place, &walk);
}

struct resolution {
    struct session *session;
    const char *space;
};

static int resolve_one(json_t *reference, const char *name, void *payload)
{
    AUTO_RESOURCE target = NULL;
    const struct resolution *resolution = payload;
    struct session *session = resolution->session;

    if (tako_resource_find(&target, session->client, resolution->space, name, &session->api) < 0) {
        api_failed(session);
        return error_prefix(&session->error, "a reference in the spec");
    }
    json_object_clear(reference);
    return json_object_set_new(reference, "resourceUid", json_string(target->uid));
}

static int stop(__attribute__((unused)) json_t *reference, __attribute__((unused)) const char *name,
                __attribute__((unused)) void *payload)
{
    return 1;
}

int references_resolve(struct session *session, json_t *spec, const char *form, const char *space)
{
    json_auto_t *descriptors = NULL;

    if (!references_each(NULL, spec, "resourceName", stop, NULL))
        return 0;
    if (descriptors_fetch(&descriptors, session) < 0)
        return -1;
    return references_each(json_object_get(descriptors, form), spec, "resourceName", resolve_one,
                           &(struct resolution){session, space});
}
