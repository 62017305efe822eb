#include "provider/wish.h"

#include "provider/intents.h"

#define INVALID_SPEC "Invalid spec"
#define INVALID_INPUTS "Invalid private inputs"

static bool is_valid(const struct form *form, const json_t *spec, struct violation *violation)
{
    return !form || !form->descriptor ||
           schema_validate_known(form->descriptor->schema, spec,
                                 is_wholly_known(spec) ? NULL : unknown_value(), violation);
}

static bool drop_null_member(json_t *spec, const char *pointer)
{
    const char *last = strrchr(pointer, '/');
    AUTO_FREE char *parent = xstrndup(pointer, last ? (size_t)(last - pointer) : 0);
    AUTO_BUF key = {0};

    return last && json_is_null(json_pointer_get(spec, pointer)) && json_pointer_next(last, &key) &&
           json_object_del(json_pointer_get(spec, parent), buf_str(&key).ptr) == 0;
}

json_t *spec_to_send(const struct form *form, const struct values *values)
{
    json_t *given = values_get(values, "spec");
    struct violation violation;

    if (!json_holds(given, json_null()))
        return given ? json_incref(given) : json_object();

    json_t *spec = json_deep_copy(given);

    while (!is_valid(form, spec, &violation) && drop_null_member(spec, violation.pointer))
        continue;
    return spec;
}

static int check_spec(struct rpc *rpc, const struct wish *wish)
{
    struct violation violation;

    if (!json_is_object(wish->spec) && !is_unknown(wish->spec))
        return rpc_error(rpc, "/spec", INVALID_SPEC, "spec must be an object, not %s%s",
                         json_type_name(wish->spec),
                         json_is_string(wish->spec) ? "; write it without jsonencode()" : "");
    if (is_valid(wish->form, wish->spec, &violation))
        return 0;

    AUTO_FREE char *pointer = xasprintf("/spec%s", violation.pointer);
    return rpc_error(rpc, pointer, INVALID_SPEC, "%s %s", pointer, violation.message);
}

json_t *wish_possible_inputs(const struct wish *wish)
{
    const struct descriptor *descriptor = wish->form ? wish->form->descriptor : NULL;
    const char *names = descriptor ? descriptor_input_names(descriptor) : NULL;

    if (!descriptor || (names && !is_known_at(wish->spec, names)))
        return NULL;
    return descriptor_inputs(descriptor, wish->spec);
}

static int check_inputs(struct rpc *rpc, const struct wish *wish)
{
    json_auto_t *possible = wish->inputs ? wish_possible_inputs(wish) : NULL;
    const char *name;
    json_t *value;

    json_object_foreach(wish->inputs, name, value)
        if (possible && !json_object_get(possible, name))
            return rpc_error(rpc, "/private_inputs", INVALID_INPUTS,
                             "%s is not a private input of this %s", name,
                             wish->form->descriptor->kind);
    return 0;
}

/* NULL if none is left: even an empty map needs a Host and a Form that take private inputs. */
static json_t *without_nulls(json_t *inputs)
{
    json_auto_t *given = json_object();
    const char *name;
    json_t *value;

    if (is_unknown(inputs))
        return json_incref(inputs);
    json_object_foreach(inputs, name, value)
        if (!json_is_null(value))
            json_object_set(given, name, value);
    return json_object_size(given) ? TAKE(given) : NULL;
}

int wish_read(struct wish *out, struct rpc *rpc, const struct values *config)
{
    static const char *const timeouts[] = {"/timeouts/create", "/timeouts/update",
                                           "/timeouts/delete"};
    AUTO_FREE char *url = NULL;
    int result = values_form(&url, rpc, config);
    int64_t unused;

    *out = (struct wish){
        .form = url ? provider_form(rpc->provider, url) : NULL,
        .space = values_get(config, "space") ? values_text(config, "space") : rpc->provider->space,
        .name = values_text(config, "name"),
        .offering = values_text(config, "offering"),
        .inputs = without_nulls(values_get(config, "private_inputs")),
    };
    out->spec = spec_to_send(out->form, config);
    result |= values_check_name(rpc, config, "name");
    result |= values_check_name(rpc, config, "space");
    result |= values_check_name(rpc, config, "offering");
    result |= check_spec(rpc, out);
    result |= check_inputs(rpc, out);
    for (size_t i = 0; i < COUNT(timeouts); i++)
        result |= values_duration(&unused, rpc, config, timeouts[i]);
    return result;
}

void wish_free(struct wish *wish)
{
    json_decref(wish->spec);
    json_decref(wish->inputs);
}

tako_change wish_create(const struct wish *wish, const json_t *offering)
{
    return (tako_change){
        TAKO_INIT,
        .form = wish->form->url,
        .space = wish->space,
        .name = wish->name,
        .offering_id = json_get_text(offering, "id"),
        .offering_revision = json_get_text(offering, "revision"),
        .spec = wish->spec,
        .private_inputs = wish->inputs,
    };
}

tako_change wish_update(const struct wish *wish, const char *uid, int64_t generation,
                        bool with_inputs)
{
    tako_change change = wish_create(wish, NULL);

    change.action = TAKO_UPDATE;
    change.uid = uid;
    change.generation = generation;
    if (!with_inputs)
        change.private_inputs = NULL;
    return change;
}

int resource_validate(struct rpc *rpc)
{
    const ValidateRequest *request = rpc->request;
    AUTO_VALUES config = {0};
    AUTO_WISH wish = {0};

    intents_warn_before_destroy(rpc);
    if (values_read(&config, rpc, &resource_block, request->config) < 0)
        return -1;
    if (values_get(&config, "private_inputs") &&
        !(request->abilities && request->abilities->write_only))
        return rpc_error(rpc, "/private_inputs", INVALID_INPUTS,
                         "private_inputs is write-only, which needs OpenTofu 1.11 or "
                         "Terraform 1.11, or later.");
    return wish_read(&wish, rpc, &config);
}
