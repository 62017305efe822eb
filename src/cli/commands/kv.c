/* The entries of an EdgeKVNamespace. */
#include "base/clock.h"
#include "base/file.h"
#include "cli/data/data.h"
#include "cli/lookup.h"
#include "cli/output.h"
#include "wire/data.h"

#include <sys/param.h>
#include <unistd.h>

#define KIND "EdgeKVNamespace"

static int collect_keys(struct remote *remote, const json_t *page, void *rows)
{
    (void)remote;
    json_array_extend(rows, json_object_get(page, "keys"));
    return 0;
}

static int run_list(struct session *session)
{
    return list_run(session, KIND, collect_keys, "KEY", (const char *[]){"/name"}, "No keys.");
}

const struct command command_kv_list = {
    .name = "kv list",
    .arguments = "NAME",
    .summary = "List the keys of a KV namespace",
    .description = "NAME is the Resource's. For the binding CACHE of the app shop, `tako deploy` "
                   "names it shop-cache.",
    .flags = FLAGS(FLAG_PREFIX, FLAG_LIMIT, FLAG_UID),
    .examples = EXAMPLES({"Some of them", "tako kv list shop-cache --prefix user:"}),
    .run = run_list,
};

static void print_entry(const struct session *session, json_t *entry, const struct reply *reply)
{
    struct str value = buf_str(&reply->bytes);
    AUTO_BUF encoded = {0};

    json_object_update(entry, reply->result);
    if (json_object_set_new(entry, "value", json_stringn(value.ptr, value.len)) < 0) {
        buf_put_base64(&encoded, value);
        json_object_set_new(entry, "base64", json_string(encoded.ptr));
    }
    print_data(session->format, entry);
}

static int run_get(struct session *session)
{
    json_auto_t *arguments = key_arguments(session);
    AUTO_REPLY reply = {0};
    struct remote remote;

    if (!arguments || remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "getWithMetadata", json_incref(arguments), (struct str){0}, &reply) <
            0)
        return -1;
    if (!reply.has_bytes)
        return no_such_key(&remote);
    if (session->format == FORMAT_TABLE)
        return write_bytes(session, STDOUT_FILENO, "stdout", buf_str(&reply.bytes));
    print_entry(session, arguments, &reply);
    return 0;
}

const struct command command_kv_get = {
    .name = "kv get",
    .arguments = "NAME KEY",
    .summary = "Print a value",
    .description = "A file or a pipe gets exactly its bytes. With `-o json` or `-o yaml` it comes "
                   "with its metadata and expiry, as `value`, or as `base64` if it is not UTF-8.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Into a file", "tako kv get shop-cache logo > logo.png"}),
    .run = run_get,
};

static int set_metadata(struct session *session, json_t *arguments)
{
    json_auto_t *metadata = json_object(), *pairs = json_array();
    const char *name;
    json_t *given, *value;
    size_t i;

    json_array_foreach(flag_values(session, "metadata"), i, given) {
        const char *text = json_string_value(given), *equals = strchr(text, '=');

        if (!equals ||
            json_object_setn_new(metadata, text, (size_t)(equals - text), json_string(equals + 1)))
            return error_set(&session->error, "--metadata takes NAME=TEXT in UTF-8, not %s", text);
    }
    json_object_foreach(metadata, name, value)
        json_array_append_new(pairs, json_pack("[sO]", name, value));
    if (json_array_size(pairs))
        json_object_set(arguments, "metadata", pairs);
    return 0;
}

static void set_ttl(json_t *arguments, int64_t seconds)
{
    json_object_set_new(arguments, "expirationTtlSeconds", json_integer(seconds));
}

static int run_put(struct session *session)
{
    json_auto_t *arguments = key_arguments(session);
    AUTO_BUF value = {0};
    struct remote remote;
    int64_t ttl = 0;

    if (!arguments || set_metadata(session, arguments) < 0 ||
        flag_duration(&ttl, session, "ttl") < 0 ||
        typed_or_file(session, &value, "VALUE", session->args[2], KV_MAX_VALUE_BYTES) < 0)
        return -1;
    if (ttl)
        set_ttl(arguments, ttl / 1000);
    if (remote_open(&remote, session, session->args[0], KIND) < 0 ||
        remote_call(&remote, "put", json_incref(arguments), buf_str(&value), NULL) < 0)
        return -1;
    report(session, arguments, "Stored %s in %s.", session->args[1], remote.name);
    return 0;
}

const struct command command_kv_put = {
    .name = "kv put",
    .arguments = "NAME KEY [VALUE]",
    .summary = "Store a value, in place of any other with its metadata and expiry",
    .flags =
        FLAGS({"file", 'f', "FILE", "take the value from a file, or from stdin for -", false},
              {"metadata", 0, "NAME=TEXT", "keep this beside the value", true},
              {"ttl", 0, "DURATION", "expire it after this long, from 60s up", false}, FLAG_UID),
    .examples = EXAMPLES({"For an hour", "tako kv put shop-cache banner 'Sale!' --ttl 1h"},
                         {"From a file", "tako kv put shop-cache logo -f logo.png"}),
    .run = run_put,
};

static int run_delete(struct session *session)
{
    return delete_key(session, KIND);
}

const struct command command_kv_delete = {
    .name = "kv delete",
    .arguments = "NAME KEY",
    .summary = "Delete a key, if it is there",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"One key", "tako kv delete shop-cache banner"}),
    .run = run_delete,
};

/* A key may have gone since it was listed. */
static int export_entry(struct remote *remote, const json_t *arguments, const struct reply *reply,
                        void *export)
{
    (void)remote;
    if (!reply->has_bytes)
        return 0;
    return export_write(export, json_object_get(arguments, "key"), reply->result,
                        buf_str(&reply->bytes));
}

static int export_page(struct remote *remote, const json_t *page, void *export)
{
    json_t *key;
    size_t i;

    json_array_foreach(json_object_get(page, "keys"), i, key)
        if (remote_start(remote, "getWithMetadata",
                         json_pack("{sO?}", "key", json_object_get(key, "name")), (struct str){0},
                         export_entry, export) < 0)
            return -1;
    return 0;
}

static int run_export(struct session *session)
{
    return export_run(session, KIND, export_page);
}

const struct command command_kv_export = {
    .name = "kv export",
    .arguments = "NAME DIR",
    .summary = "Copy a KV namespace into a new folder",
    .description = "Each value becomes a file, named by its key where that is a plain path. "
                   "DIR/" INDEX_FILE " has every key, with its metadata and expiry.",
    .flags = FLAGS(FLAG_PREFIX, FLAG_UID),
    .examples = EXAMPLES({"All of it", "tako kv export shop-cache cache"}),
    .run = run_export,
};

static int load_entry(struct remote *remote, const json_t *entry, int fd, const char *path)
{
    json_auto_t *arguments = json_pack("{sO sO*}", "key", json_object_get(entry, "key"), "metadata",
                                       json_object_get(entry, "metadata"));
    AUTO_BUF value = {0};
    int64_t expires;

    if (json_to_uint(json_object_get(entry, "expiresAtMillis"), &expires)) {
        int64_t left = expires - clock_now();

        if (left <= 0)
            return 1;
        set_ttl(arguments, MAX(left / 1000, KV_MIN_TTL_SECONDS));
    }
    if (file_read_fd(&value, fd, path, KV_MAX_VALUE_BYTES, &remote->session->error) < 0)
        return -1;
    return remote_start(remote, "put", TAKE(arguments), buf_str(&value), NULL, NULL);
}

static int run_load(struct session *session)
{
    return load_run(session, KIND, load_entry);
}

const struct command command_kv_load = {
    .name = "kv load",
    .arguments = "NAME DIR",
    .summary = "Store each file of a folder as a value",
    .description = "An export gets its keys, metadata and expiry back. Any other file's key is its "
                   "path in DIR. Hidden files and links are skipped, and other keys stay.",
    .flags = FLAGS(FLAG_UID),
    .examples = EXAMPLES({"Into another namespace", "tako kv load staging-cache cache"}),
    .run = run_load,
};
