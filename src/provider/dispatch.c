/* From the bytes of a request to its call, and back. */
#include "provider/rpc.h"

#define PROVIDER "/tfplugin6.Provider/"

static const struct method {
    const char *path;
    const ProtobufCMessageDescriptor *request, *response;
    int (*run)(struct rpc *rpc); /* NULL if an empty answer is all that it takes */
} methods[] = {
    {PROVIDER "GetProviderSchema", &empty__descriptor, &schema_response__descriptor,
     schemas_describe},
    /* Any setting may come from elsewhere, so they are checked once they are put together. */
    {PROVIDER "ValidateProviderConfig", &empty__descriptor, &empty__descriptor, NULL},
    {PROVIDER "ConfigureProvider", &config_request__descriptor, &verdict__descriptor,
     provider_configure},
    {PROVIDER "StopProvider", &empty__descriptor, &empty__descriptor, provider_stop},
    {PROVIDER "ValidateResourceConfig", &validate_request__descriptor, &verdict__descriptor,
     resource_validate},
    {PROVIDER "UpgradeResourceState", &upgrade_request__descriptor, &state_response__descriptor,
     resource_upgrade},
    {PROVIDER "ReadResource", &read_request__descriptor, &state_response__descriptor,
     resource_read},
    {PROVIDER "ImportResourceState", &import_request__descriptor, &import_response__descriptor,
     resource_import},
    {PROVIDER "PlanResourceChange", &change_request__descriptor, &plan_response__descriptor,
     resource_plan},
    {PROVIDER "ApplyResourceChange", &change_request__descriptor, &apply_response__descriptor,
     resource_apply},
    {PROVIDER "ValidateDataResourceConfig", &config_request__descriptor, &verdict__descriptor,
     data_validate},
    {PROVIDER "ReadDataSource", &config_request__descriptor, &state_response__descriptor,
     data_read},
    {"/plugin.GRPCController/Shutdown", &empty__descriptor, &empty__descriptor, provider_shut_down},
};

/* Each response has them under a number of its own. */
static void attach_diagnostics(struct rpc *rpc, const ProtobufCMessageDescriptor *type)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field_by_name(type, "diagnostics");
    char *response = rpc->response;

    if (field)
        *(void **)(response + field->offset) =
            rpc_array(rpc, (size_t *)(response + field->quantifier_offset), &rpc->diagnostics);
}

static void answer(const struct method *method, struct rpc *rpc, struct buf *out)
{
    AUTO_FREE ProtobufCMessage *response = xmalloc(method->response->sizeof_message);

    protobuf_c_message_init(method->response, response);
    rpc->response = response;
    if (method->run)
        method->run(rpc);
    attach_diagnostics(rpc, method->response);

    char *room = buf_reserve(out, protobuf_c_message_get_packed_size(response));

    buf_grew(out, protobuf_c_message_pack(response, (uint8_t *)room));
    buf_free(&rpc->diagnostics);
    pool_free(&rpc->pool);
}

static void *allocate(__attribute__((unused)) void *context, size_t size)
{
    return xmalloc(size);
}

static void release(__attribute__((unused)) void *context, void *pointer)
{
    free_wiped(pointer);
}

enum grpc_status rpc_dispatch(const char *path, struct str request, struct buf *response,
                              void *context)
{
    ProtobufCAllocator wiping = {allocate, release, NULL};

    for (const struct method *method = methods; method < methods + COUNT(methods); method++) {
        if (!streq(method->path, path))
            continue;

        ProtobufCMessage *message = protobuf_c_message_unpack(method->request, &wiping, request.len,
                                                              (const uint8_t *)request.ptr);
        if (!message)
            return GRPC_INVALID_ARGUMENT;
        answer(method, &(struct rpc){.provider = context, .request = message}, response);
        protobuf_c_message_free_unpacked(message, &wiping);
        return GRPC_OK;
    }
    return GRPC_UNIMPLEMENTED;
}
