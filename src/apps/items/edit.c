/* A change to a collection. Its conditions are checked in the transaction that makes it. */
#include "apps/items/items.h"

void edit_free(struct edit *edit)
{
    hold_end(&edit->hold);
}

void edit_refuse(struct edit *edit, const char *name, const char *message)
{
    edit->refusal = name;
    edit->message = message;
}

static void run_edit(struct txn *txn, void *context)
{
    struct edit *edit = context;

    edit->item.written_at = clock_now();
    edit->due = sweeper_due();
    if (store_has_collection(txn, edit->item.collection))
        edit->run(txn, edit);
    else
        edit_refuse(edit, "backend_unavailable", "the Resource has been deleted");
    if (edit->refusal && edit->part.id) {
        store_abandon_part(txn, edit->part.id, edit->due);
        edit->loosened = true;
    }
}

int edit_commit(struct binding_call *call, struct edit *edit,
                void (*run)(struct txn *txn, struct edit *edit))
{
    edit->run = run;

    enum store_result result = await_write(&call->pool, run_edit, edit);
    if (edit->loosened)
        sweeper_expect(edit->due);
    if (edit->item.expires)
        sweeper_expect(edit->item.expires);
    if (call_check_store(call, result) < 0)
        return -1;
    if (!edit->refusal)
        return 0;
    call_fail(call, edit->refusal, "%s", edit->message);
    return -1;
}

struct item edit_present(struct txn *txn, const struct edit *edit)
{
    struct item present = {edit->item.collection, edit->item.key, .size = -1};

    store_get_item(txn, &present, false);
    return present;
}

bool edit_adopt(struct txn *txn, struct edit *edit, const char *content)
{
    edit->loosened = true;
    if (store_adopt_part(txn, &edit->part, content, edit->due))
        return true;
    edit_refuse(edit, "backend_unavailable", "storing the bytes took too long");
    return false;
}

static void loosen(struct txn *txn, struct edit *edit, const struct item *present)
{
    if (!present->content)
        return;
    store_loosen_content(txn, present->content, edit->due);
    edit->loosened = true;
}

void edit_replace(struct txn *txn, struct edit *edit, const struct item *present)
{
    if (edit->part.id) {
        if (!edit_adopt(txn, edit, edit->part.id))
            return;
        edit->item.content = edit->part.id;
    }
    loosen(txn, edit, present);
    store_put_item(txn, &edit->item);
}

void edit_remove(struct txn *txn, struct edit *edit, const struct item *present)
{
    loosen(txn, edit, present);
    store_delete_item(txn, present);
}

static void remove_present(struct txn *txn, struct edit *edit)
{
    struct item present = edit_present(txn, edit);

    edit_remove(txn, edit, &present);
}

void item_delete(struct binding_call *call, size_t max_key_bytes)
{
    AUTO_EDIT edit = {0};

    if (arguments_among(call, "key") == 0 && argument_key(call, max_key_bytes, &edit.item) == 0 &&
        edit_commit(call, &edit, remove_present) == 0)
        call_answer(call, json_null());
}
