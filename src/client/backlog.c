#include "client/backlog.h"

#include "base/file.h"
#include "client/intent.h"
#include "client/journal_header.h"

#include <sodium.h>

#define PLAIN ".intents"
#define OWNED ".owned"

/*
 * Only its owner's next run can settle a delivered intent, and a folder that was deleted has none.
 * A month outlasts a holiday, and still bounds what such owners leave. To drop one too early loses
 * no Resource: its name is then reported as taken, with the command that imports it.
 */
#define DELIVERED_MS (INT64_C(30) * 24 * 3600 * 1000)

char *backlog_suffix(const char *owner)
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

void update_write(struct segment *segment, const json_t *update)
{
    struct error ignored; /* by rule 2 */

    segment_add(segment, update);
    segment_write(segment, false, &ignored);
}

void update_forgotten(struct segment *segment, const char *key)
{
    json_auto_t *update = json_pack("{ss sb}", "key", key, "forgotten", true);

    update_write(segment, update);
}

void update_delivered(struct segment *segment, const char *key, const char *stamp)
{
    json_t *delivered =
        stamp ? json_pack("{sI ss}", "at", (json_int_t)clock_now(), "stamp", stamp) : json_null();
    json_auto_t *update = json_pack("{ss so}", "key", key, "delivered", delivered);

    update_write(segment, update);
}

const char *record_stamp(const json_t *record)
{
    return json_string_value(json_pointer_get(record, "/delivered/stamp"));
}

static bool is_long_ago(int64_t time)
{
    return time > 0 && time < clock_now() - DELIVERED_MS;
}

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

/* Without `take`, it is only deleted if it is spent. */
static int take_segment(const char *path, backlog_cb *take, void *payload, struct error *error)
{
    json_auto_t *lines = json_array();
    struct segment *segment = NULL;

    if (segment_take(&segment, lines, path, ends_with(path, OWNED), error) < 0)
        return -1;
    if (!segment)
        return 0;

    const json_t *header = json_array_get(lines, 0);
    json_auto_t *records = open_records(lines);

    if (header_is_newer(header)) {
        segment_close(segment);
        return error_set(error, "%s was written by a newer version; finish it with that one", path);
    }
    if (json_object_size(records) == 0)
        segment_remove(segment);
    else if (take)
        take(segment, header, records, payload);
    else
        segment_close(segment);
    return 0;
}

int backlog_take(const char *folder, const char *suffix, backlog_cb *take, void *payload,
                 struct error *error)
{
    json_auto_t *names = folder_list(folder, error);
    json_t *item;
    size_t i;

    json_array_foreach(names, i, item) {
        const char *name = json_string_value(item);
        AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
        bool is_owned = ends_with(name, OWNED);
        bool is_wanted = suffix ? ends_with(name, suffix) : is_owned || ends_with(name, PLAIN);
        bool may_be_spent = is_owned && is_long_ago(strtoll(name, NULL, 10));

        if ((is_wanted || may_be_spent) &&
            take_segment(path, is_wanted ? take : NULL, payload, error) < 0)
            return -1;
    }
    return names ? 0 : -1;
}

struct browsing {
    const char *origin;
    tako_intent_cb visit;
    void *payload;
};

static void browse(struct segment *segment, const json_t *header, json_t *records, void *payload)
{
    const struct browsing *browsing = payload;
    bool is_for_host = streq(json_get_text(header, "origin") ?: "", browsing->origin);
    size_t left = json_object_size(records);
    tako_intent intent;
    const char *key;
    json_t *record;

    json_object_foreach(records, key, record) {
        if (is_for_host && !record_stamp(record) && intent_decode(&intent, record) &&
            browsing->visit(&intent, json_get_text(header, "principal"), browsing->payload)) {
            update_forgotten(segment, key);
            left--;
        }
    }
    if (left)
        segment_close(segment);
    else
        segment_remove(segment);
}

int tako_journal_browse(tako_client *client, const char *folder, tako_intent_cb visit,
                        void *payload, tako_error *error)
{
    struct browsing browsing = {client->origin, visit, payload};
    struct error cause;

    if (backlog_take(folder, NULL, browse, &browsing, &cause) < 0)
        return fail(error, TAKO_EJOURNAL, "cannot read the journal: %s", cause.message);
    return 0;
}

struct peeking {
    backlog_peek_cb *visit;
    void *payload;
};

static void peek(struct segment *segment, __attribute__((unused)) const json_t *header,
                 json_t *records, void *payload)
{
    const struct peeking *peeking = payload;
    tako_intent intent;
    const char *key;
    json_t *record;

    json_object_foreach(records, key, record) {
        const char *stamp = record_stamp(record);

        if (intent_decode(&intent, record) && peeking->visit(&intent, stamp, peeking->payload) &&
            stamp)
            update_delivered(segment, key, NULL);
    }
    segment_close(segment);
}

void backlog_peek(const char *folder, const char *owner, backlog_peek_cb *visit, void *payload)
{
    AUTO_FREE char *suffix = backlog_suffix(owner);
    struct error ignored;

    backlog_take(folder, suffix, peek, &(struct peeking){visit, payload}, &ignored);
}
