#include "engine/forms.h"

#include "base/log.h"
#include "engine/lane.h"

const struct form *form_by_url(const struct engine *engine, const char *url)
{
    const struct form *form = engine->forms;

    while (form && !streq(form->url, url))
        form = form->next;
    return form;
}

const struct form *form_by_id(const struct engine *engine, int64_t id)
{
    const struct form *form = engine->forms;

    while (form && form->id != id)
        form = form->next;
    return form;
}

const struct descriptor *form_descriptor(const struct engine *engine, const char *url)
{
    const struct form *form = form_by_url(engine, url);

    return form ? form->descriptor : NULL;
}

int64_t form_id_of(const struct engine *engine, struct txn *txn, const char *url)
{
    const struct form *form = form_by_url(engine, url);
    struct form_record record;

    if (form)
        return form->id;
    return store_get_form(txn, url, &record) ? record.id : 0;
}

const char *form_url_of(const struct engine *engine, struct txn *txn, int64_t id)
{
    const struct form *form = form_by_id(engine, id);
    struct form_record record;

    if (form)
        return form->url;
    return store_get_form_by_id(txn, id, &record) ? record.url : NULL;
}

static void record_contract(struct txn *txn, void *context)
{
    struct form_record *record = context;

    store_add_form(txn, record->url, record->contract);
    store_get_form(txn, record->url, record);
}

/* Appends the pointer of a place where two values differ. */
static void find_difference(struct buf *pointer, json_t *a, json_t *b)
{
    json_auto_t *keys = json_is_object(a) && json_is_object(b) ? json_copy(a) : NULL;
    const char *key;
    json_t *value;

    json_object_update(keys, b);
    json_object_foreach(keys, key, value) {
        if (!json_same(json_object_get(a, key), json_object_get(b, key))) {
            json_pointer_add(pointer, str_of(key));
            find_difference(pointer, json_object_get(a, key), json_object_get(b, key));
            return;
        }
    }
}

static int refuse_contract(const struct form_record *recorded, struct str contract,
                           struct error *error)
{
    json_auto_t *before = json_parse(recorded->contract, JSON_WRAPPED, error);
    json_auto_t *after = json_parse(contract, JSON_WRAPPED, error);
    AUTO_BUF pointer = {0};

    find_difference(&pointer, before, after);
    return error_set(
        error,
        "the contract of %s has changed since it was recorded, at %s. A Form's URL keeps "
        "its meaning: restore the descriptor, and give the new one a new URL",
        recorded->url, buf_str(&pointer).ptr);
}

/* Returns the Form's id, or -1. */
static int64_t claim_url(struct engine *engine, const struct descriptor *descriptor,
                         struct error *error)
{
    const char *url = descriptor->url;
    AUTO_BUF contract = {0};
    AUTO_POOL pool = {0};

    descriptor_write_contract(&contract, descriptor);
    struct form_record record = {.url = url, .contract = buf_str(&contract)};
    if (form_by_url(engine, url))
        return error_set(error, "%s is already served", url);
    if (store_write(engine->store, &pool, record_contract, &record) != STORE_OK)
        return error_set(error, "cannot record the contract of %s in the store", url);
    if (!str_equal(record.contract, buf_str(&contract)))
        return refuse_contract(&record, buf_str(&contract), error);
    return record.id;
}

int form_serve(struct engine *engine, json_t *document, const struct behaviour *behaviour,
               struct lane *lane, struct error *error)
{
    static const struct behaviour plain;
    struct descriptor *descriptor = descriptor_new(document, error);

    if (!descriptor)
        return error_prefix(error, "invalid descriptor");

    pthread_mutex_lock(&engine->mutex);
    int64_t id = claim_url(engine, descriptor, error);
    if (id > 0) {
        struct form *form = xmalloc(sizeof *form);

        *form = (struct form){
            engine->forms, id, descriptor->url, descriptor, behaviour ? behaviour : &plain, lane};
        engine->forms = form;
        lanes_wake(engine, id);
    } else {
        descriptor_free(descriptor);
    }
    pthread_mutex_unlock(&engine->mutex);
    return id > 0 ? 0 : -1;
}

struct survey {
    const struct engine *engine;
    struct txn *txn;
    const char *url;
};

static bool warn_of_resource(const struct resource_view *view, void *context)
{
    (void)view;
    log_warn("a Form that has Resources is not served, so they cannot be changed", "form",
             ((struct survey *)context)->url);
    return false;
}

static bool survey_form(const struct form_record *record, void *context)
{
    struct survey *survey = context;

    survey->url = record->url;
    if (!form_by_id(survey->engine, record->id))
        store_list_resources(survey->txn,
                             &(struct resource_filter){.form = record->id, .span = {"", 1}},
                             warn_of_resource, survey);
    return true;
}

void forms_warn_unserved(struct engine *engine)
{
    AUTO_POOL pool = {0};
    struct survey survey = {engine, .txn = store_read_begin(engine->store, &pool)};
    json_t *offering;
    size_t i;

    store_list_forms(survey.txn, survey_form, &survey);
    store_read_end(engine->store, survey.txn);
    json_array_foreach(engine->settings->offerings, i, offering)
        if (!form_by_url(engine, json_get_text(offering, "form")))
            log_warn("an Offering is for a Form that is not served", "offering",
                     json_get_text(offering, "id"), "form", json_get_text(offering, "form"));
}

void forms_free(struct engine *engine)
{
    for (struct form *form = engine->forms, *next; form; form = next) {
        next = form->next;
        descriptor_free(form->descriptor);
        free(form);
    }
}
