/*
 * Installed Forms. A request reads its package's row, so an install or a revocation holds on every
 * node at once. Only the compiled Definition is kept, since its digest fixes it.
 */
#include "api/v1/lane.h"
#include "base/index.h"
#include "package/package.h"

struct compiled {
    const char *digest;
    json_t *ref;
    struct definition definition;
};

static struct index compiled_by_digest;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static struct compiled *compile(struct txn *txn, const struct v1_package *package)
{
    AUTO_FREE struct compiled *compiled = xcalloc(1, sizeof *compiled);
    struct error error;
    json_t *document = document_parse(store_v1_get_definition(txn, package->name), &error);

    compiled->definition.document = document;
    if (!document || definition_check(&compiled->definition, PACKAGE_PROFILE, &error) < 0) {
        txn_break(txn, "a stored Definition is damaged");
        definition_free(&compiled->definition);
        return NULL;
    }
    compiled->ref = package_form_ref(document);
    compiled->digest = json_get_text(compiled->ref, "schemaDigest");
    index_add(&compiled_by_digest, compiled);
    return TAKE(compiled);
}

static bool open_form(struct txn *txn, struct v1_form *form)
{
    pthread_mutex_lock(&mutex);
    const struct compiled *compiled = index_find(&compiled_by_digest, form->package.schema_digest)
                                          ?: compile(txn, &form->package);
    pthread_mutex_unlock(&mutex);

    if (compiled) {
        form->definition = &compiled->definition;
        form->ref = compiled->ref;
    }
    return compiled != NULL;
}

struct listing {
    struct txn *txn;
    struct buf forms;
};

static bool add_form(const struct v1_package *package, void *context)
{
    struct listing *listing = context;
    struct v1_form form = {.package = *package};

    if (!open_form(listing->txn, &form))
        return false;
    buf_add(&listing->forms, &form, sizeof form);
    return true;
}

struct v1_form *v1_forms(struct txn *txn, const char *prefix, struct span span)
{
    struct listing listing = {.txn = txn};

    store_v1_list_packages(txn, prefix, span, add_form, &listing);
    buf_add(&listing.forms, &(struct v1_form){0}, sizeof(struct v1_form));

    struct v1_form *forms = pool_copy(txn_pool(txn), listing.forms.ptr, listing.forms.len);
    buf_free(&listing.forms);
    return forms;
}

bool v1_form_get(struct txn *txn, const char *name, const char *digest, struct v1_form *out)
{
    return store_v1_get_package(txn, name, &out->package) &&
           (!digest || streq(digest, out->package.schema_digest)) && open_form(txn, out);
}

int v1_form_find(struct task *task, const char *name, const char *digest, struct v1_form *out)
{
    if (v1_form_get(task->txn, name, digest, out))
        return 0;
    return refuse(&task->problem, UNSUPPORTED_FORM,
                  "%.500s is not installed%s; GET " V1_ROOT "/forms lists those that are", name,
                  digest ? " with this schemaDigest" : "");
}

/* No target can adopt what it did not make, and no built-in one has a field that may change. */
bool v1_form_offers(const struct v1_form *form, const char *operation)
{
    bool built_in = !strchr(form->package.target, '/');

    if (streq(operation, "import") || (built_in && streq(operation, "update")) ||
        (form->package.revoked && word_among(str_of(operation), "create update")))
        return false;
    return json_has_text(v1_form_member(form, "lifecycleCapabilities"), operation);
}

int v1_form_require_target(struct task *task, const struct v1_form *form)
{
    if (form_by_url(task->engine, form->package.target))
        return 0;
    if (task->engine->absent_drivers > 0)
        return refuse(&task->problem, FORM_UNAVAILABLE,
                      "this Form is not served now: its driver is broken; see the Host's log");
    return refuse(&task->problem, FORM_NOT_INSTALLED, "no driver describes this Form any longer");
}

json_t *v1_form_identity(const struct v1_form *form)
{
    return json_pack("{sO ss}", "formRef", form->ref, "packageDigest",
                     form->package.package_digest);
}
