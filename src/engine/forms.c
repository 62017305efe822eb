#include "engine/forms.h"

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
        return error_set(
            error,
            "the contract of %s has changed since it was recorded. A Form's URL keeps its "
            "meaning: restore the descriptor, and give the new one a new URL",
            url);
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

void forms_free(struct engine *engine)
{
    for (struct form *form = engine->forms, *next; form; form = next) {
        next = form->next;
        descriptor_free(form->descriptor);
        free(form);
    }
}
