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

static bool remember(const struct form_record *record, void *context)
{
    struct engine *engine = context;
    struct form *form = xmalloc(sizeof *form);

    *form = (struct form){.next = engine->forms, .id = record->id, .url = xstrdup(record->url)};
    engine->forms = form;
    return true;
}

void forms_load(struct engine *engine, struct txn *txn)
{
    store_list_forms(txn, remember, engine);
}

static void record_contract(struct txn *txn, void *context)
{
    struct form_record *record = context;

    store_add_form(txn, record->url, record->contract);
    store_get_form(txn, record->url, record);
}

static struct form *claim_url(struct engine *engine, const struct descriptor *descriptor,
                              struct error *error)
{
    const char *url = descriptor->url;
    AUTO_BUF contract = {0};
    AUTO_POOL pool = {0};

    descriptor_write_contract(&contract, descriptor);
    struct form_record record = {.url = url, .contract = buf_str(&contract)};
    if (form_descriptor(engine, url)) {
        error_set(error, "%s is already served", url);
    } else if (store_write(engine->store, &pool, record_contract, &record) != STORE_OK) {
        error_set(error, "cannot record the contract of %s in the store", url);
    } else if (!str_equal(record.contract, buf_str(&contract))) {
        error_set(error,
                  "the contract of %s has changed since it was recorded. A Form's URL keeps its "
                  "meaning: restore the descriptor, and give the new one a new URL",
                  url);
    } else {
        if (!form_by_url(engine, url))
            remember(&record, engine);
        return (struct form *)form_by_url(engine, url);
    }
    return NULL;
}

int form_serve(struct engine *engine, json_t *document, const struct behaviour *behaviour,
               struct lane *lane, struct error *error)
{
    static const struct behaviour plain;
    CLEANUP(descriptor_free_pointer)
    struct descriptor *descriptor = descriptor_new(document, error);

    if (!descriptor)
        return error_prefix(error, "invalid descriptor");

    pthread_mutex_lock(&engine->mutex);
    struct form *form = claim_url(engine, descriptor, error);
    if (form) {
        form->behaviour = behaviour ? behaviour : &plain;
        form->lane = lane;
        form->descriptor = TAKE(descriptor);
        lane_wake(lane);
    }
    pthread_mutex_unlock(&engine->mutex);
    return form ? 0 : -1;
}

void forms_free(struct engine *engine)
{
    for (struct form *form = engine->forms, *next; form; form = next) {
        next = form->next;
        descriptor_free(form->descriptor);
        free(form->url);
        free(form);
    }
}
