#include "wire/classes.h"

static const char *const actor_methods[] = {"fetch",       "alarm",       "socketMessage",
                                            "socketClose", "socketError", NULL};
static const char *const workflow_methods[] = {"run", NULL};

char *class_fault(const json_t *classes, bool is_actor, const char *name)
{
    const json_t *methods = json_object_get(json_object_get(classes, "methods"), name);
    AUTO_BUF lacking = {0};

    if (json_has_text(json_object_get(classes, is_actor ? "actors" : "workflows"), name))
        return NULL;
    if (!methods)
        return xasprintf("exports no class %s; write `export class %s`", name, name);
    for (const char *const *method = is_actor ? actor_methods : workflow_methods; *method; method++)
        if (!json_has_text(methods, *method))
            buf_printf(&lacking, " %s() {}", *method);
    if (!lacking.len)
        return xasprintf("has a class %s whose `start` is no method; rename that", name);
    return xasprintf("has a class %s without all the methods of %s; add `%s`", name,
                     is_actor ? "an Actor" : "a Workflow", lacking.ptr + 1);
}
