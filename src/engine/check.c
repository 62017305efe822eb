#include "engine/check.h"

#include "base/id.h"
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

struct known_form {
    int64_t id;
    const char *url;
    struct descriptor *descriptor;
};

struct checker {
    struct txn *txn;
    fault_visitor *visit;
    void *context;
    struct buf forms; /* each a `struct known_form` */
    const struct resource *resource;
};

static json_t *parse_object(struct str slice)
{
    struct error error;
    json_auto_t *value = json_parse(slice, JSON_WRAPPED, &error);

    return json_is_object(value) ? TAKE(value) : NULL;
}

/* NULL unless the document is what resource_save() would write, and is JSON. */
static json_t *spec_of_sound_document(const struct resource *resource, const char *form_url)
{
    json_auto_t *observed = parse_object(resource->observed);
    json_auto_t *output = parse_object(resource->output);
    AUTO_BUF text = {0};

    if (!observed || !output || resource->phase >= PHASE_COUNT)
        return NULL;
    resource_render(&text, resource, form_url);
    return str_equal(buf_str(&text), resource->document) ? parse_object(resource->spec) : NULL;
}

static int lacks_link(const struct reference *reference, void *context)
{
    const struct checker *checker = context;
    const char *target = json_get_text(reference->value, "resourceUid");

    return !target || !store_has_link(checker->txn, checker->resource->uid, target);
}

static const char *fault_of_resource(struct checker *checker, struct resource *resource,
                                     const struct known_form *form)
{
    bool at_rest = resource->phase == PHASE_IDLE || resource->phase == PHASE_ERROR;
    struct operation op;

    if (!resource_slice(resource))
        return "it cannot be read";
    json_auto_t *spec = spec_of_sound_document(resource, form->url);
    if (!spec)
        return "its document is damaged";
    if (resource->observed_generation > resource->generation)
        return "its observedGeneration is past its generation";
    checker->resource = resource;
    if (descriptor_each_reference(form->descriptor, spec, lacks_link, checker))
        return "a reference in its spec has no link";
    /* Only a finished one expires. */
    if (!at_rest && !store_get_operation(checker->txn, resource->last_operation, &op))
        return "its unfinished Operation is missing";
    return NULL;
}

/* NULL if it is missing or damaged, which has been reported. */
static const struct known_form *find_form(const struct checker *checker, int64_t id)
{
    const struct known_form *forms = (const struct known_form *)checker->forms.ptr;

    for (size_t i = 0; i < checker->forms.len / sizeof *forms; i++)
        if (forms[i].id == id)
            return &forms[i];
    return NULL;
}

static void check_resource(int64_t seq, struct resource *resource, void *context)
{
    struct checker *checker = context;
    const struct known_form *form = find_form(checker, resource->form);

    if (!form)
        return;
    const char *fault = seq == id_seq(resource->uid) ? fault_of_resource(checker, resource, form)
                                                     : "it cannot be found by its UID";
    if (fault) {
        AUTO_FREE char *subject = xasprintf("Resource %s", resource->uid);

        checker->visit(subject, fault, checker->context);
    }
}

static bool check_form(const struct form_record *record, void *context)
{
    struct checker *checker = context;
    struct known_form form = {record->id, record->url, contract_descriptor(record)};

    if (form.descriptor)
        buf_add(&checker->forms, &form, sizeof form);
    else
        checker->visit(form.url, "its recorded contract is damaged", checker->context);
    return true;
}

void check_records(struct txn *txn, fault_visitor *visit, void *context)
{
    struct checker checker = {txn, visit, .context = context};

    store_check_tables(txn, visit, context);
    store_list_forms(txn, check_form, &checker);
    store_scan_resources(txn, check_resource, &checker);

    struct known_form *forms = (struct known_form *)checker.forms.ptr;
    for (size_t i = 0; i < checker.forms.len / sizeof *forms; i++)
        descriptor_free(forms[i].descriptor);
    buf_free(&checker.forms);
}
