/*
 * The journal is a folder of segments, one for each process that made a change.
 *
 *   header   {"journal": 1, "origin", "baseUrl", "salt", "credential", "store"?, "principal"?}
 *   intent   as in intent.c; synced before the request is sent
 *   update   {"key", "operation", "resourceUid", "ended"}, {"key", "forgotten": true} or
 *            {"key", "delivered": {"at", "stamp"} or null}
 *
 * 1. A line that is torn or damaged is skipped. If it was an intent, it was never synced, and so
 *    never sent.
 * 2. Updates are not synced: losing one costs a replay under the same key.
 * 3. A segment without open intents is deleted by whoever holds it.
 * 4. A segment with an owner, whose hash is in its name, is taken over by that owner alone. Several
 *    of the owner's processes may hold it at once, and each sees the updates made before it came.
 */
#include "client/journal.h"

#include "base/file.h"
#include "client/intent.h"
#include "client/segment.h"

#include <sodium.h>

enum {
    FORMAT_VERSION = 1,
    SALT_BYTES = 16,
    RESTART_BYTES = 1 << 20, /* so that a process that lives long does not fill the disk */
};

#define PLAIN ".intents"
#define OWNED ".owned"
#define DELIVERED_MS                                                                               \
    (30 * 24 * 3600 * INT64_C(1000)) /* after that, its owner is not coming back                   \
                                      */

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
    tako_intent_cb visit; /* set for one that is only browsed, which takes any caller's intents */
    void *payload;
    char *folder;
    char *suffix; /* of its segments; NULL if it is browsed */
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

static void write_update(struct segment *segment, const json_t *update)
{
    struct error ignored; /* by rule 2 */

    segment_add(segment, update);
    segment_write(segment, false, &ignored);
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

    write_update(entry->held->segment, update);
    json_object_update_missing(entry->record, update); /* callers hold the present strings */
    entry->intent.operation_id = json_get_text(entry->record, "operation");
    entry->intent.resource_uid = json_get_text(entry->record, "resourceUid");
    entry->intent.ended = ended;
}

static json_t *delivery(const char *key, const char *stamp)
{
    return stamp ? json_pack("{ss s{sI ss}}", "key", key, "delivered", "at",
                             (json_int_t)clock_now(), "stamp", stamp)
                 : json_pack("{ss sn}", "key", key, "delivered");
}

void journal_delivered(struct journal *journal, const char *key, const char *stamp)
{
    struct entry *entry = find(journal, key);
    json_auto_t *update = delivery(key, stamp);

    if (entry)
        write_update(entry->held->segment, update);
}

static const char *stamp_of(const json_t *record)
{
    return json_string_value(json_pointer_get(record, "/delivered/stamp"));
}

const char *journal_stamp(const tako_intent *intent)
{
    return stamp_of(journal_record(intent));
}

static void forget(struct journal *journal, struct entry *entry)
{
    const char *key = entry->intent.change.key;
    json_auto_t *update = json_pack("{ss sb}", "key", key, "forgotten", true);

    write_update(entry->held->segment, update);
    json_object_del(journal->indexes, key);
    entry->open = false;
    entry->held->open--;
    if (!entry->inherited) {
        journal->entries[entry->index] = NULL;
        json_decref(entry->record);
        free(entry);
    }
}

void tako_journal_forget(tako_client *client, const char *key)
{
    struct entry *entry = find(client->journal, key);

    if (entry)
        forget(client->journal, entry);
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

/* Enough to recognise the credential, and salted so that it matches nothing kept elsewhere. */
static json_t *fingerprint(const tako_client *client, const char *salt)
{
    AUTO_BUF text = {.secret = true};
    AUTO_BUF hex = {0};
    unsigned char hash[crypto_generichash_BYTES];

    buf_printf(&text, "%s\n%s", salt, client->authorization ? client->authorization : "");
    crypto_generichash(hash, sizeof hash, (const unsigned char *)text.ptr, text.len, NULL, 0);
    buf_put_hex(&hex, hash, sizeof hash);
    return json_string(hex.ptr);
}

static bool same_member(const json_t *a, const json_t *b, const char *key)
{
    return json_same(json_object_get(a, key), json_object_get(b, key));
}

/* Keys are scoped to a store and a principal: under any other, a replay would be a new change. */
static bool is_same_caller(const tako_client *client, const json_t *ours, const json_t *theirs)
{
    if (json_object_get(ours, "store") && json_object_get(theirs, "store"))
        return same_member(ours, theirs, "store") && same_member(ours, theirs, "principal");

    const char *salt = json_get_text(theirs, "salt");
    json_auto_t *credential = fingerprint(client, salt ? salt : "");
    return json_same(credential, json_object_get(theirs, "credential"));
}

static bool is_long_ago(int64_t time)
{
    return time > 0 && time < clock_now() - DELIVERED_MS;
}

/* The records that are still open, by key and in order, with their updates merged in. */
static json_t *open_records(const json_t *lines)
{
    json_t *records = json_object(), *line;
    size_t i;

    json_array_foreach(lines, i, line) {
        const char *key = json_get_text(line, "key");

        if (key && (json_object_get(line, "forgotten") ||
                    is_long_ago(json_int(json_pointer_get(line, "/delivered/at")))))
            json_object_del(records, key);
        else if (key && json_object_get(line, "action"))
            json_object_set(records, key, line);
        else if (key)
            json_object_update(json_object_get(records, key), line);
    }
    return records;
}

static void take_over(struct journal *journal, struct segment *segment, const json_t *header,
                      json_t *records)
{
    struct held *held = hold(journal, segment);
    const char *key;
    json_t *record;

    json_object_foreach(records, key, record) {
        add_entry(journal, held, record, true);
        struct entry *entry = journal->entries[journal->count - 1];

        if (journal->visit && entry->open && !stamp_of(record) &&
            journal->visit(&entry->intent, json_get_text(header, "principal"), journal->payload))
            forget(journal, entry);
    }
}

static bool is_within_reach(const struct journal *journal, const char *name)
{
    return journal->suffix ? ends_with(name, journal->suffix)
                           : ends_with(name, PLAIN) || ends_with(name, OWNED);
}

static int inherit(struct journal *journal, const tako_client *client, const char *name,
                   struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s", journal->folder, name);
    json_auto_t *lines = json_array();
    struct segment *segment = NULL;

    if (segment_take(&segment, lines, path, ends_with(name, OWNED), error) < 0)
        return -1;
    if (!segment)
        return 0;

    const json_t *header = json_array_get(lines, 0);
    json_auto_t *records = open_records(lines);

    if (json_number_value(json_object_get(header, "journal")) > FORMAT_VERSION) {
        segment_close(segment);
        return error_set(error, "%s was written by a newer version; finish it with that one", path);
    }
    if (json_object_size(records) == 0) {
        segment_remove(segment);
    } else if (!is_within_reach(journal, name) ||
               !same_member(header, journal->header, journal->visit ? "origin" : "baseUrl")) {
        segment_close(segment);
    } else if (!journal->visit && !is_same_caller(client, journal->header, header)) {
        journal->foreign += json_object_size(records);
        segment_close(segment);
    } else {
        take_over(journal, segment, header, records);
    }
    return 0;
}

static int inherit_all(struct journal *journal, const tako_client *client, struct error *error)
{
    json_auto_t *names = folder_list(journal->folder, error);
    json_t *name;
    size_t i;

    json_array_foreach(names, i, name) {
        const char *text = json_string_value(name);
        bool may_be_spent = ends_with(text, OWNED) && is_long_ago(strtoll(text, NULL, 10));

        if ((may_be_spent || is_within_reach(journal, text)) &&
            inherit(journal, client, text, error) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

static json_t *new_header(tako_client *client)
{
    json_auto_t *caller = NULL;
    AUTO_BUF salt = {0};
    unsigned char random[SALT_BYTES];

    tako_whoami(&caller, client, NULL); /* without it, only the credential tells who this is */
    randombytes_buf(random, sizeof random);
    buf_put_hex(&salt, random, sizeof random);
    return json_pack("{si ss ss ss so ss* ss*}", "journal", FORMAT_VERSION, "origin",
                     client->origin, "baseUrl", client->discovery.base_url, "salt", salt.ptr,
                     "credential", fingerprint(client, salt.ptr), "store",
                     json_get_text(caller, "host"), "principal", json_get_text(caller, "name"));
}

static char *suffix_of(const char *owner)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    struct buf suffix = {0};

    if (!owner)
        return xstrdup(PLAIN);
    crypto_generichash(hash, sizeof hash, (const unsigned char *)owner, strlen(owner), NULL, 0);
    buf_putc(&suffix, '.');
    buf_put_hex(&suffix, hash, sizeof hash);
    buf_puts(&suffix, OWNED);
    return buf_take(&suffix);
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
        .suffix = suffix_of(owner),
        .header = new_header(client),
        .batch = json_array(),
        .indexes = json_object(),
    };
    if (folder_create(folder, &cause) < 0 || inherit_all(journal, client, &cause) < 0) {
        journal_close(journal);
        return fail(error, TAKO_EJOURNAL, "cannot open the journal: %s", cause.message);
    }
    client->journal = journal;
    return 0;
}

int tako_journal_open(tako_client *client, const char *folder, tako_error *error)
{
    return journal_open(client, folder, NULL, error);
}

int tako_journal_browse(tako_client *client, const char *folder, tako_intent_cb visit,
                        void *payload, tako_error *error)
{
    struct journal *journal = xmalloc(sizeof *journal);
    struct error cause;

    *journal = (struct journal){
        .visit = visit,
        .payload = payload,
        .folder = xstrdup(folder),
        .header = json_pack("{ss}", "origin", client->origin),
        .indexes = json_object(),
    };
    int result = inherit_all(journal, client, &cause);
    journal_close(journal);
    return result < 0 ? fail(error, TAKO_EJOURNAL, "cannot read the journal: %s", cause.message)
                      : 0;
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

static void peek(const char *path, journal_peek_cb *visit, void *payload)
{
    json_auto_t *lines = json_array();
    struct segment *segment = NULL;
    struct error ignored;
    tako_intent intent;
    const char *key;
    json_t *record;

    if (segment_take(&segment, lines, path, true, &ignored) < 0 || !segment)
        return;

    json_auto_t *records = open_records(lines);

    json_object_foreach(records, key, record) {
        json_auto_t *undelivered = delivery(key, NULL);

        if (intent_decode(&intent, record) && visit(&intent, stamp_of(record), payload) &&
            stamp_of(record))
            write_update(segment, undelivered);
    }
    segment_close(segment);
}

void journal_peek(const char *folder, const char *owner, journal_peek_cb *visit, void *payload)
{
    struct error ignored;
    AUTO_FREE char *suffix = suffix_of(owner);
    json_auto_t *names = folder_list(folder, &ignored);
    json_t *name;
    size_t i;

    json_array_foreach(names, i, name) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, json_string_value(name));

        if (ends_with(path, suffix))
            peek(path, visit, payload);
    }
}
