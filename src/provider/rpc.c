#include "provider/rpc.h"

#include "provider/provider.h"

#define PROVIDER "/tfplugin6.Provider/"

enum severity {
    SEVERITY_ERROR = 1,
    SEVERITY_WARNING = 2
};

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

char *rpc_text(struct rpc *rpc, const char *text)
{
    return pool_copy(&rpc->pool, text, strlen(text));
}

void pointers_add(struct buf *pointers, void *pointer)
{
    buf_add(pointers, &pointer, sizeof pointer);
}

void *rpc_array(struct rpc *rpc, size_t *count, const struct buf *pointers)
{
    *count = pointers->len / sizeof(void *);
    return pool_copy(&rpc->pool, pointers->ptr, pointers->len);
}

Path *rpc_path(struct rpc *rpc, const char *pointer)
{
    Path *path = RPC_NEW(rpc, Path, PATH__INIT);
    bool in_block = after_prefix(pointer, "/timeouts/");
    AUTO_BUF steps = {0};
    AUTO_BUF token = {0};

    while ((pointer = json_pointer_next(pointer, &token))) {
        PathStep *step = RPC_NEW(rpc, PathStep, PATH_STEP__INIT);

        step->selector_case =
            steps.len == 0 || in_block ? PATH_STEP__SELECTOR_ATTRIBUTE : PATH_STEP__SELECTOR_KEY;
        step->key = pool_copy(&rpc->pool, token.ptr, utf8_valid_length(buf_str(&token)));
        pointers_add(&steps, step);
    }
    path->steps = rpc_array(rpc, &path->n_steps, &steps);
    return path;
}

static void PRINTF(5, 0) diagnose(struct rpc *rpc, enum severity severity, const char *pointer,
                                  const char *summary, const char *format, va_list args)
{
    Diagnostic *diagnostic = RPC_NEW(rpc, Diagnostic, DIAGNOSTIC__INIT);
    AUTO_FREE char *detail = xvasprintf(format, args);
    AUTO_BUF safe = {0};

    buf_put_escaped(&safe, str_of(detail), true);
    diagnostic->severity = severity;
    diagnostic->summary = rpc_text(rpc, summary);
    diagnostic->detail = rpc_text(rpc, safe.ptr);
    diagnostic->path = *pointer ? rpc_path(rpc, pointer) : NULL;
    pointers_add(&rpc->diagnostics, diagnostic);
}

int rpc_error(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(rpc, SEVERITY_ERROR, pointer, summary, format, args);
    va_end(args);
    return -1;
}

void rpc_warning(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(rpc, SEVERITY_WARNING, pointer, summary, format, args);
    va_end(args);
}

static char *blamed_by(const tako_error *error)
{
    const char *message = error->message;

    if (after_prefix(message, "/privateInputs") || after_prefix(error->problem, "private_inputs_"))
        return xstrdup("/private_inputs");
    if (after_prefix(message, "/spec"))
        return xstrndup(message, strcspn(message, " :"));
    if (streq(error->problem, "name_conflict"))
        return xstrdup("/name");
    return xstrdup(streq(error->problem, "invalid_spec") ? "/spec" : "");
}

int rpc_failed(struct rpc *rpc, const char *summary, const tako_error *error, const char *advice)
{
    AUTO_FREE char *pointer = blamed_by(error);

    return rpc_error(rpc, pointer, summary, "%s%s%s", error->message, advice ? "\n\n" : "",
                     advice ? advice : "");
}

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
