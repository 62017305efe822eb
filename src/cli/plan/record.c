#include "cli/plan/record.h"

#include "base/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <sodium.h>
#include <unistd.h>

enum {
    FORMAT_VERSION = 1,
    MAX_RECORD_BYTES = 1 << 30
};

char *digest_of(const json_t *value)
{
    unsigned char hash[crypto_generichash_BYTES_MIN];
    AUTO_BUF text = {0};
    struct buf hex = {0};

    json_write_canonical(&text, value);
    crypto_generichash(hash, sizeof hash, (const unsigned char *)text.ptr, text.len, NULL, 0);
    buf_put_hex(&hex, hash, sizeof hash);
    return buf_take(&hex);
}

static json_t *blank_content(void)
{
    return json_pack("{si s{} s{} s{}}", "record", FORMAT_VERSION, "created", "adopted", "sent");
}

static bool is_sound(const json_t *content)
{
    json_t *created = json_object_get(content, "created"), *uid;
    const char *key;

    json_object_foreach(created, key, uid) {
        const char *slash = strchr(key, '/');

        if (!slash || !is_name((struct str){key, (size_t)(slash - key)}) ||
            !is_name(str_of(slash + 1)) || !is_name(json_str(uid)))
            return false;
    }
    return json_number_value(json_object_get(content, "record")) == FORMAT_VERSION &&
           json_is_object(created) && json_is_object(json_object_get(content, "adopted")) &&
           json_is_object(json_object_get(content, "sent"));
}

static json_t *read_content(bool *exists, const char *path, struct error *error)
{
    AUTO_BUF text = {0};
    struct error cause;

    if (file_read(&text, path, MAX_RECORD_BYTES, &cause) < 0) {
        if (errno == ENOENT)
            return blank_content();
        *error = cause;
        return NULL;
    }

    json_auto_t *content = json_parse(buf_str(&text), 0, &cause);

    *exists = true;
    if (is_sound(content))
        return TAKE(content);
    error_set(error,
              "%s is damaged, or from a newer version; if you delete it, "
              "--prune no longer knows what its manifest has created",
              path);
    return NULL;
}

int record_load(struct record *record, const struct manifest *manifest)
{
    struct session *session = manifest->session;

    *record = (struct record){.session = session, .edits = json_array()};
    if (!manifest->id) {
        record->content = blank_content();
        return 0;
    }

    json_auto_t *identity =
        json_pack("[sss]", tako_client_origin(session->client), session->space, manifest->id);
    AUTO_FREE char *name = digest_of(identity);
    AUTO_FREE char *folder = state_folder("manifests", &session->error);
    AUTO_FREE char *path = folder ? xasprintf("%s/%s.json", folder, name) : NULL;

    record->name = session_keep(session, name);
    record->content = path ? read_content(&record->exists, path, &session->error) : NULL;
    return record->content ? 0 : -1;
}

void record_free(struct record *record)
{
    json_decref(record->content);
    json_decref(record->edits);
}

const char *record_get(const struct record *record, const char *part, const char *key)
{
    return json_get_text(json_object_get(record->content, part), key);
}

json_t *record_adopted_by_others(const struct record *record)
{
    struct error *error = &record->session->error;
    AUTO_FREE char *folder = state_folder("manifests", error);
    json_auto_t *names = folder ? folder_list(folder, error) : NULL, *keys = json_object();
    const json_t *created = json_object_get(record->content, "created");
    const char *key;
    json_t *name, *uid;
    size_t i;

    json_array_foreach(names, i, name) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, json_string_value(name));

        if (fnmatch("*.json", path, 0) != 0 || after_prefix(json_string_value(name), record->name))
            continue;

        json_auto_t *other = read_content(&(bool){false}, path, error);
        if (!other)
            return NULL;
        json_object_foreach(json_object_get(other, "adopted"), key, uid)
            if (json_same(uid, json_object_get(created, key)))
                json_object_set(keys, key, json_null());
    }
    return names ? TAKE(keys) : NULL;
}

/* An edit is {"part", "key", "new"?, "old"?}. It drops only the value that its maker saw. */
static void apply_edit(json_t *content, const json_t *edit)
{
    json_t *part = json_object_get(content, json_get_text(edit, "part"));
    const char *key = json_get_text(edit, "key");

    if (json_object_get(edit, "new"))
        json_object_set(part, key, json_object_get(edit, "new"));
    else if (json_same(json_object_get(part, key), json_object_get(edit, "old")))
        json_object_del(part, key);
}

static json_t *edit_new(const char *part, const char *key, const char *value, const char *old)
{
    return json_pack("{ss ss ss* ss*}", "part", part, "key", key, "new", value, "old", old);
}

void record_set(struct record *record, const char *part, const char *key, const char *value)
{
    const char *old = record_get(record, part, key);

    if (!record->name || str_equal(str_of(old), str_of(value)))
        return;

    json_t *edit = edit_new(part, key, value, value ? NULL : old);

    json_array_append_new(record->edits, edit);
    apply_edit(record->content, edit);
}

static int save_edits(const char *name, const json_t *edits, struct error *error)
{
    AUTO_FREE char *folder = state_folder("manifests", error);

    if (!folder || folder_create(folder, error) < 0)
        return -1;

    AUTO_FD lock = folder_hold(folder, error);
    if (lock < 0)
        return -1;

    AUTO_FREE char *path = xasprintf("%s/%s.json", folder, name);
    json_auto_t *content = read_content(&(bool){false}, path, error);
    json_t *edit;
    size_t i;

    if (!content)
        return -1;
    json_array_foreach(edits, i, edit)
        apply_edit(content, edit);
    return file_replace_json(path, content, error);
}

int record_save(struct record *record)
{
    if (!record->name || (record->exists && json_array_size(record->edits) == 0))
        return 0;
    if (save_edits(record->name, record->edits, &record->session->error) < 0)
        return -1;
    record->exists = true;
    json_array_clear(record->edits);
    return 0;
}

/* The record that waits for this intent's UID, or NULL. */
static const char *record_of(const tako_intent *intent)
{
    const char *name = json_get_text(intent->change.note, "record");

    return name && is_name(str_of(name)) && intent->change.action == TAKO_CREATE ? name : NULL;
}

/* Past the replay window, nothing can show that a Resource came from an unanswered create. */
static void forget_settled(tako_client *client)
{
    int64_t expired = clock_now() - client->discovery.replay_window_seconds * 1000;

    for (const tako_intent *intent = NULL; (intent = tako_journal_next(client, intent));)
        if (record_of(intent) && (intent->resource_uid || intent->change.first_sent < expired))
            tako_journal_forget(client, intent->change.key);
}

int record_add_journal(struct record *record, bool settle)
{
    struct session *session = record->session;
    json_auto_t *by_record = json_object();
    const char *name;
    json_t *edits;

    for (const tako_intent *intent = NULL; (intent = tako_journal_next(session->client, intent));) {
        if (!(name = record_of(intent)) || !intent->resource_uid)
            continue;

        json_t *edit =
            edit_new("created", resource_key(intent->change.space, intent->change.name).text,
                     intent->resource_uid, NULL);

        if (!json_object_get(by_record, name))
            json_object_set_new(by_record, name, json_array());
        json_array_append_new(json_object_get(by_record, name), edit);
        if (record->name && streq(name, record->name)) {
            apply_edit(record->content, edit);
            record->exists = true;
        }
    }
    if (!settle)
        return 0;
    json_object_foreach(by_record, name, edits)
        if (save_edits(name, edits, &session->error) < 0)
            return -1;
    forget_settled(session->client);
    return 0;
}
