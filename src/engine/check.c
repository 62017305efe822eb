#include "engine/check.h"

#include "engine/contracts.h"
#include "engine/documents.h"

#include <sodium.h>

static int check_key(struct txn *txn, const char *folder, const char *name, struct error *error)
{
    AUTO_FREE char *keys = xasprintf("%s/keys", folder);
    AUTO_FREE char *label = xasprintf("%s key", name);
    const char *id = store_get_meta(txn, label);
    struct key key;

    if (!id)
        return error_set(error, "the store in %s has no record of its %s", folder, label);
    int result = key_open(&key, keys, name, id, false, error);
    sodium_memzero(&key, sizeof key);
    return result;
}

int check_keys(struct txn *txn, const char *folder, struct error *error)
{
    if (check_key(txn, folder, "seal", error) < 0)
        return -1;
    return check_key(txn, folder, "compare", error);
}

struct checker {
    struct txn *txn;
    fault_visitor *visit;
    void *context;
    const char *form_url;
    const struct descriptor *descriptor;
    struct resource resource;
};

static bool is_part(const json_t *document, const char *name, struct str slice)
{
    struct error error;
    json_auto_t *value = json_parse(slice, JSON_WRAPPED, &error);

    return json_is_object(value) && json_same(value, json_object_get(document, name));
}

static bool document_agrees(const json_t *document, const struct resource *resource,
                            const char *form_url)
{
    json_auto_t *columns = json_pack(
        "{ss ss ss ss sI sI ss ss}", "uid", resource->uid, "form", form_url, "space",
        resource->space, "name", resource->name, "generation", (json_int_t)resource->generation,
        "observedGeneration", (json_int_t)resource->observed_generation, "phase",
        resource->phase < PHASE_COUNT ? phase_names[resource->phase] : "", "lastOperation",
        resource->last_operation);
    const char *name;
    json_t *value;

    json_object_foreach(columns, name, value)
        if (!json_same(value, json_object_get(document, name)))
            return false;
    return columns && is_part(document, "spec", resource->spec) &&
           is_part(document, "observed", resource->observed) &&
           is_part(document, "output", resource->output);
}

static enum phase phase_after(const struct operation *op)
{
    if (op_status_is_terminal(op->status))
        return op->status == OP_SUCCEEDED ? PHASE_IDLE : PHASE_ERROR;
    return op->action == ACTION_DELETE ? PHASE_DELETING : PHASE_PENDING;
}

static const char *fault_of_last_operation(struct txn *txn, const struct resource *resource)
{
    bool at_rest = resource->phase == PHASE_IDLE || resource->phase == PHASE_ERROR;
    struct operation op;

    /* Only a finished one expires. */
    if (!store_get_operation(txn, resource->last_operation, &op))
        return at_rest ? NULL : "its unfinished Operation is missing";
    if (!streq(op.resource_uid, resource->uid) || op.generation != resource->generation ||
        phase_after(&op) != resource->phase)
        return "it disagrees with its last Operation";
    return NULL;
}

static int lacks_link(const struct reference *reference, void *context)
{
    const struct checker *checker = context;
    const char *target = json_get_text(reference->value, "resourceUid");

    return !target || !store_has_link(checker->txn, checker->resource.uid, target);
}

static const char *fault_of_resource(struct checker *checker, const char *uid)
{
    struct resource *resource = &checker->resource;
    struct error error;

    if (!resource_load(checker->txn, uid, resource) || resource->spec_len < 0 ||
        resource->observed_len < 0 || resource->output_len < 0)
        return "it cannot be read";
    json_auto_t *document = json_parse(resource->document, JSON_WRAPPED, &error);
    if (!document_agrees(document, resource, checker->form_url))
        return "its document is damaged";
    if (resource->observed_generation > resource->generation)
        return "its observedGeneration is past its generation";
    if (descriptor_each_reference(checker->descriptor, json_object_get(document, "spec"),
                                  lacks_link, checker))
        return "a reference in its spec has no link";
    return fault_of_last_operation(checker->txn, resource);
}

static void check_resource(const char *uid, void *context)
{
    struct checker *checker = context;
    const char *fault = fault_of_resource(checker, uid);

    if (fault) {
        AUTO_FREE char *subject = xasprintf("Resource %s", uid);

        checker->visit(subject, fault, checker->context);
    }
}

static bool check_form(const struct form_record *form, void *context)
{
    CLEANUP(descriptor_free_pointer) struct descriptor *descriptor = contract_descriptor(form);
    struct checker checker = *(const struct checker *)context;

    checker.form_url = form->url;
    checker.descriptor = descriptor;
    if (descriptor)
        store_scan_resources(checker.txn, form->id, check_resource, &checker);
    else
        checker.visit(form->url, "its recorded contract is damaged", checker.context);
    return true;
}

void check_records(struct txn *txn, fault_visitor *visit, void *context)
{
    store_check_tables(txn, visit, context);
    store_list_forms(txn, check_form,
                     &(struct checker){.txn = txn, .visit = visit, .context = context});
}
