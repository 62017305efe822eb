/* The intents that this process holds: its own, and those it took over. backlog.h has the rules. */
#include "client/journal.h"

#include "base/file.h"
#include "client/backlog.h"
#include "client/intent.h"
#include "client/journal_header.h"

enum {
    RESTART_BYTES = 1 << 20, /* so that a process that lives long does not fill the disk */
};

struct held {
    SLIST_ENTRY(held) link;
    struct segment *segment;
    size_t open; /* intents */
};

struct entry {
    tako_intent intent;
    json_t *record;
    struct held *held;
    size_t index;
    bool inherited, open;
};

struct journal {
    char *folder;
    char *suffix; /* of its segments */
    json_t *header;
    SLIST_HEAD(, held) segments;
    struct held *own; /* NULL until the first change */
    json_t *batch;    /* the records added since the last sync */

    struct entry **entries;
    size_t count;
    json_t *indexes; /* of the open entries, by key */
    size_t foreign;
};

static struct held *hold(struct journal *journal, struct segment *segment)
{
    struct held *held = xcalloc(1, sizeof *held);

    held->segment = segment;
    SLIST_INSERT_HEAD(&journal->segments, held, link);
    return held;
}

static void add_entry(struct journal *journal, struct held *held, json_t *record, bool inherited)
{
    size_t index = journal->count++;
    struct entry *entry = xmalloc(sizeof *entry);

    *entry = (struct entry){
        .record = json_incref(record), .held = held, .index = index, .inherited = inherited};
    entry->open = intent_decode(&entry->intent, record);
    journal->entries = array_grow(journal->entries, index, sizeof(struct entry *));
    journal->entries[index] = entry;
    if (entry->open)
        json_object_set_new(journal->indexes, entry->intent.change.key,
                            json_integer((json_int_t)index));
    held->open += entry->open;
}

static struct entry *find(const struct journal *journal, const char *key)
{
    const json_t *index = journal ? json_object_get(journal->indexes, key) : NULL;

    return index ? journal->entries[json_integer_value(index)] : NULL;
}

const tako_intent *journal_find(const struct journal *journal, const char *key)
{
    const struct entry *entry = find(journal, key);

    return entry ? &entry->intent : NULL;
}

void journal_add(struct journal *journal, json_t *record)
{
    if (journal)
        json_array_append(journal->batch, record);
}

static int write_batch(struct journal *journal, struct error *error)
{
    json_t *record;
    size_t i;

    if (!journal->own) {
        struct segment *segment = segment_create(journal->folder, journal->suffix, error);

        if (!segment)
            return -1;
        journal->own = hold(journal, segment);
    }
    if (journal->own->open == 0 && journal->own->segment->size > RESTART_BYTES)
        segment_empty(journal->own->segment);
    if (journal->own->segment->size == 0)
        segment_add(journal->own->segment, journal->header);
    json_array_foreach(journal->batch, i, record)
        segment_add(journal->own->segment, record);
    if (segment_write(journal->own->segment, true, error) < 0)
        return -1;
    json_array_foreach(journal->batch, i, record)
        add_entry(journal, journal->own, record, false);
    return 0;
}

int journal_sync(struct journal *journal, tako_error *error)
{
    struct error cause;

    if (!journal || json_array_size(journal->batch) == 0)
        return 0;

    int result = write_batch(journal, &cause);
    json_array_clear(journal->batch);
    return result < 0 ? fail(error, TAKO_EJOURNAL, "nothing was sent: %s", cause.message) : 0;
}

void journal_accepted(struct journal *journal, const char *key, const tako_operation *operation,
                      bool ended)
{
    struct entry *entry = find(journal, key);

    if (!entry)
        return;

    json_auto_t *update = json_pack("{ss ss ss sb}", "key", key, "operation", operation->id,
                                    "resourceUid", operation->resource_uid, "ended", ended);

    update_write(entry->held->segment, update);
    json_object_update_missing(entry->record, update); /* callers hold the present strings */
    entry->intent.operation_id = json_get_text(entry->record, "operation");
    entry->intent.resource_uid = json_get_text(entry->record, "resourceUid");
    entry->intent.ended = ended;
}

void journal_delivered(struct journal *journal, const char *key, const char *stamp)
{
    struct entry *entry = find(journal, key);

    if (entry)
        update_delivered(entry->held->segment, key, stamp);
}

const char *journal_stamp(const tako_intent *intent)
{
    return record_stamp(journal_record(intent));
}

void tako_journal_forget(tako_client *client, const char *key)
{
    struct journal *journal = client->journal;
    struct entry *entry = find(journal, key);

    if (!entry)
        return;
    update_forgotten(entry->held->segment, key);
    json_object_del(journal->indexes, key);
    entry->open = false;
    entry->held->open--;
    if (!entry->inherited) {
        journal->entries[entry->index] = NULL;
        json_decref(entry->record);
        free(entry);
    }
}

void tako_journal_forget_ended(tako_client *client)
{
    for (size_t i = 0; client->journal && i < client->journal->count; i++) {
        const struct entry *entry = client->journal->entries[i];

        if (entry && entry->open && entry->intent.ended && !entry->inherited)
            tako_journal_forget(client, entry->intent.change.key);
    }
}

const tako_intent *tako_journal_next(tako_client *client, const tako_intent *previous)
{
    const struct journal *journal = client->journal;

    /* Those that were taken over come first, and are never freed. */
    for (size_t i = previous ? CONTAINER(previous, struct entry, intent)->index + 1 : 0;
         journal && i < journal->count && journal->entries[i] && journal->entries[i]->inherited;
         i++)
        if (journal->entries[i]->open)
            return &journal->entries[i]->intent;
    return NULL;
}

size_t tako_journal_foreign(const tako_client *client)
{
    return client->journal ? client->journal->foreign : 0;
}

json_t *journal_record(const tako_intent *intent)
{
    return CONTAINER(intent, struct entry, intent)->record;
}

static void inherit(struct segment *segment, const json_t *header, json_t *records, void *payload)
{
    const tako_client *client = payload;
    struct journal *journal = client->journal;
    const char *key;
    json_t *record;

    if (!header_has_same_host(journal->header, header)) {
        segment_close(segment);
    } else if (!header_has_same_caller(client, journal->header, header)) {
        journal->foreign += json_object_size(records);
        segment_close(segment);
    } else {
        struct held *held = hold(journal, segment);

        json_object_foreach(records, key, record)
            add_entry(journal, held, record, true);
    }
}

int journal_open(tako_client *client, const char *folder, const char *owner, tako_error *error)
{
    struct error cause;
    tako_error undiscovered;

    if (client->journal)
        return fail(error, TAKO_EINVALID, "the client already has a journal");
    if (!tako_client_discover(client, &undiscovered))
        return fail_with(error, &undiscovered);

    struct journal *journal = xmalloc(sizeof *journal);

    *journal = (struct journal){
        .folder = xstrdup(folder),
        .suffix = backlog_suffix(owner),
        .header = header_new(client),
        .batch = json_array(),
        .indexes = json_object(),
    };
    client->journal = journal;
    if (folder_create(folder, &cause) < 0 ||
        backlog_take(folder, journal->suffix, inherit, client, &cause) < 0) {
        journal_close(TAKE(client->journal));
        return fail(error, TAKO_EJOURNAL, "cannot open the journal: %s", cause.message);
    }
    return 0;
}

int tako_journal_open(tako_client *client, const char *folder, tako_error *error)
{
    return journal_open(client, folder, NULL, error);
}

void journal_close(struct journal *journal)
{
    if (!journal)
        return;
    for (struct held *held; (held = SLIST_FIRST(&journal->segments)); free(held)) {
        SLIST_REMOVE_HEAD(&journal->segments, link);
        if (held->open)
            segment_close(held->segment);
        else
            segment_remove(held->segment);
    }
    for (size_t i = 0; i < journal->count; i++) {
        if (journal->entries[i])
            json_decref(journal->entries[i]->record);
        free(journal->entries[i]);
    }
    free(journal->entries);
    json_decref(journal->indexes);
    json_decref(journal->batch);
    json_decref(journal->header);
    free(journal->folder);
    free(journal->suffix);
    free(journal);
}
