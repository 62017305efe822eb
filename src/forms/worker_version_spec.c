/* The rules of a WorkerVersion's spec and secrets that its descriptor cannot state. */
#include "forms/worker_version.h"

#include <sys/param.h>

enum {
    MAX_VAR_DEPTH = 8
};

static bool is_binding_field(const char *key)
{
    return strstr(key, "Bindings") != NULL;
}

/* The names of `env`, as keys. Sets `repeated` to one that comes twice. */
static json_t *environment_of(const json_t *spec, const char **repeated)
{
    json_t *env = json_object(), *value, *item;
    const char *key;
    size_t i;

    json_object_update(env, json_object_get(spec, "vars"));
    json_object_foreach((json_t *)spec, key, value) {
        if (!is_binding_field(key) && !streq(key, "requiredSensitiveVars"))
            continue;
        json_array_foreach(value, i, item) {
            const char *name =
                json_is_string(item) ? json_string_value(item) : json_get_text(item, "name");

            if (json_object_get(env, name))
                *repeated = name;
            json_object_set(env, name, item);
        }
    }
    return env;
}

static int depth_of(json_t *value)
{
    int deepest = 0;
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach(value, key, child)
        deepest = MAX(deepest, depth_of(child));
    json_array_foreach(value, i, child)
        deepest = MAX(deepest, depth_of(child));
    return deepest + (json_is_object(value) || json_is_array(value));
}

static int check_combination(const json_t *spec, struct problem *problem)
{
    const char *repeated = NULL;
    json_auto_t *env = environment_of(spec, &repeated);
    bool has_code = json_object_get(spec, "bundle") != NULL;

    if (repeated)
        return refuse(problem, INVALID_SPEC,
                      "/spec has the name %s twice among its vars, secrets and bindings", repeated);
    if (depth_of(json_object_get(spec, "vars")) > MAX_VAR_DEPTH + 1)
        return refuse(problem, INVALID_SPEC, "/spec/vars has a value nested more than %d deep",
                      MAX_VAR_DEPTH);
    if (!has_code && !json_object_get(spec, "assets"))
        return refuse(problem, INVALID_SPEC, "/spec needs a bundle, assets or both");
    if (!has_code && json_array_size(json_object_get(spec, "handlers")))
        return refuse(problem, INVALID_SPEC, "/spec/handlers must be empty without a bundle");
    if (!has_code && json_object_size(env))
        return refuse(problem, INVALID_SPEC,
                      "/spec/bundle is needed for vars, secrets or bindings");
    if (json_is_true(json_pointer_get(spec, "/assets/runWorkerFirst")) && !declares(spec, "fetch"))
        return refuse(problem, INVALID_SPEC, "/spec/assets/runWorkerFirst needs a fetch handler");
    return 0;
}

static int check_secrets(const struct form_change *change, struct problem *problem)
{
    const json_t *names = json_object_get(change->spec, "requiredSensitiveVars"), *item;
    size_t i;

    if (!change->private_inputs)
        return 0;
    json_array_foreach(names, i, item) {
        const char *name = json_string_value(item);
        struct str given = json_str(json_object_get(change->private_inputs, name));
        struct str kept = json_str(json_object_get(change->kept_inputs, name));

        if (given.len == 0)
            return refuse(problem, INVALID_SPEC,
                          "/privateInputs/%s must be given, and not be empty", name);
        if (change->old_spec && !kept.ptr)
            return refuse(problem, PRIVATE_INPUTS_UNVERIFIABLE,
                          "the Host does not hold this Version's secrets; create a new Version");
        if (change->old_spec && !str_equal_secret(given, kept))
            return refuse(
                problem, INVALID_SPEC,
                "/privateInputs must keep their values; create a new Version to rotate one");
    }
    return 0;
}

int worker_version_admit(const struct form_change *change, struct problem *problem)
{
    return check_combination(change->spec, problem) < 0 ? -1 : check_secrets(change, problem);
}
