/* Resources and Operations, as structs. */
#include "client/fields.h"

#include <assert.h>

#define RESOURCE(member) offsetof(tako_resource, member)
#define OPERATION(member) offsetof(tako_operation, member)

static_assert((int)TAKO_ACTION_UNKNOWN == ACTION_COUNT && (int)TAKO_PHASE_UNKNOWN == PHASE_COUNT &&
                  (int)TAKO_STATUS_UNKNOWN == OP_STATUS_COUNT,
              "the public enums follow those of wire/api.h");

static const struct field resource_fields[] = {
    {"/uid", FIELD_NAME, RESOURCE(uid), false},
    {"/form", FIELD_TEXT, RESOURCE(form), false},
    {"/space", FIELD_NAME, RESOURCE(space), false},
    {"/name", FIELD_NAME, RESOURCE(name), false},
    {"/offering/id", FIELD_NAME, RESOURCE(offering_id), true},
    {"/lastOperation", FIELD_NAME, RESOURCE(last_operation), false},
    {"/generation", FIELD_POSITIVE, RESOURCE(generation), false},
    {"/observedGeneration", FIELD_COUNT, RESOURCE(observed_generation), false},
    {"/spec", FIELD_OBJECT, RESOURCE(spec), false},
    {"/observed", FIELD_OBJECT, RESOURCE(observed), false},
    {"/output", FIELD_OBJECT, RESOURCE(output), false},
    {0},
};

static const struct field operation_fields[] = {
    {"/id", FIELD_NAME, OPERATION(id), false},
    {"/resourceUid", FIELD_NAME, OPERATION(resource_uid), false},
    {"/generation", FIELD_POSITIVE, OPERATION(generation), false},
    {"/effect", FIELD_TEXT, OPERATION(effect), false},
    {"/error/code", FIELD_TEXT, OPERATION(error_code), true},
    {"/error/message", FIELD_TEXT, OPERATION(error_message), true},
    {0},
};

/* The member's index among `names`, or `count` if it is none of them. */
static int read_word(const json_t *object, const char *key, const char *const *names, int count)
{
    int index = str_index(member_str(object, key), names, (size_t)count);

    return index < 0 ? count : index;
}

int tako_resource_from_json(tako_resource **out, tako_json *json, tako_error *error)
{
    AUTO_FREE tako_resource *resource = xcalloc(1, sizeof *resource);

    if (fields_read(resource, resource_fields, json, "the Host's Resource", error) < 0)
        return TAKO_EPROTOCOL;
    resource->phase = read_word(json, "phase", phase_names, PHASE_COUNT);
    resource->json = json_incref(json);
    *out = TAKE(resource);
    return 0;
}

int tako_operation_from_json(tako_operation **out, tako_json *json, tako_error *error)
{
    AUTO_FREE tako_operation *operation = xcalloc(1, sizeof *operation);

    if (fields_read(operation, operation_fields, json, "the Host's Operation", error) < 0)
        return TAKO_EPROTOCOL;
    operation->action = read_word(json, "action", action_names, ACTION_COUNT);
    operation->status = read_word(json, "status", op_status_names, OP_STATUS_COUNT);
    /* Success counts only for an action that we know, and with the effect that goes with it. */
    if (operation->status == TAKO_SUCCEEDED &&
        (operation->action == TAKO_ACTION_UNKNOWN || !streq(operation->effect, "complete")))
        operation->status = TAKO_STATUS_UNKNOWN;
    operation->json = json_incref(json);
    *out = TAKE(operation);
    return 0;
}

void tako_resource_free(tako_resource *resource)
{
    if (resource)
        json_decref(resource->json);
    free(resource);
}

void tako_operation_free(tako_operation *operation)
{
    if (operation)
        json_decref(operation->json);
    free(operation);
}
