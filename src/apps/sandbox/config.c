/* workerd's configuration, in Cap'n Proto's text form. It holds secrets, so it is never a file. */
#include "apps/binding.h"
#include "apps/sandbox/parts.h"
#include "base/file.h"
#include "targets/blobs.h"
#include "wire/artifact.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

/* The first four keep `env`, node:* and a way around the module rules from the Version's code. */
#define COMPATIBILITY                                                                              \
    "compatibilityDate = \"2026-11-01\", compatibilityFlags = [\"disallow_importable_env\","       \
    " \"no_nodejs_compat\", \"no_nodejs_compat_v2\", \"disallow_eval_during_startup\","            \
    " \"enable_request_signal\"]"

enum {
    FLUSH_BYTES = 65536
};

struct writer {
    int fd;
    int failure; /* an errno */
    struct buf out, scratch;
};

static void flush(struct writer *writer)
{
    if (file_write_fd(writer->fd, buf_str(&writer->out)) < 0)
        writer->failure = errno;
    buf_truncate(&writer->out, 0);
}

static void put_text(struct writer *writer, struct str text)
{
    buf_putc(&writer->out, '"');
    for (const char *c = text.ptr; c < text.ptr + text.len; c++) {
        if (*c == '\n') {
            buf_put(&writer->out, STR("\\n"));
        } else if ((unsigned char)*c < ' ' || *c == '"' || *c == '\\') {
            buf_put(&writer->out, STR("\\x"));
            buf_put_hex(&writer->out, c, 1);
        } else {
            buf_putc(&writer->out, *c);
        }
        if (writer->out.len >= FLUSH_BYTES)
            flush(writer);
    }
    buf_putc(&writer->out, '"');
}

/* Writes (name = NAME, FIELD = what `scratch` holds), and empties that. */
static void put_entry(struct writer *writer, const char *name, const char *field)
{
    buf_puts(&writer->out, "(name = ");
    put_text(writer, str_of(name));
    buf_printf(&writer->out, ", %s = ", field);
    put_text(writer, buf_str(&writer->scratch));
    buf_puts(&writer->out, "),\n");
    buf_truncate(&writer->scratch, 0);
}

static void put_extensions(struct writer *writer)
{
    buf_puts(&writer->out, "extensions = [(modules = [\n");
    for (const struct embedded *file = runtime_files; file->path; file++) {
        AUTO_BUF name = {0};

        runtime_write_name(&name, file->path);
        runtime_write_module(&writer->scratch, file);
        put_entry(writer, name.ptr,
                  streq(file->path, "runtime/main.js") ? "esModule" : "internal = true, esModule");
    }
    runtime_write_events(&writer->scratch);
    put_entry(writer, "tako:events.js", "internal = true, esModule");
    buf_puts(&writer->out, "])],\n");
}

static int read_file(struct buf *out, const json_t *file, struct fault *fault)
{
    AUTO_FREE char *name = xasprintf(ARTIFACT_BLOB "%s", json_get_text(file, "sha256"));
    AUTO_FD fd = blob_open_nearby(apps.blobs, name);

    if (fd < 0)
        fd = blob_open(apps.blobs, name, &fault->error);
    if (fd >= 0 && file_read_fd(out, fd, name, ARTIFACT_MAX_FILE_BYTES, &fault->error) == 0)
        return 0;
    fault->code = "bundle_unavailable";
    return error_prefix(&fault->error, "%s", json_get_text(file, "path"));
}

static int put_file(struct writer *writer, const json_t *file, const json_t *types,
                    struct fault *fault)
{
    static const char *const media_types[] = {MEDIA_MODULE, MEDIA_TEXT, MEDIA_BYTES, MEDIA_WASM};
    static const char *const fields[] = {"esModule", "text", "data", "wasm"};
    const char *path = json_get_text(file, "path");
    int kind = str_index(json_str(json_object_get(types, path)), media_types, COUNT(media_types));

    if (kind < 0)
        return 0;
    if (read_file(&writer->scratch, file, fault) < 0 ||
        module_prepare(&writer->scratch, path, types, fault) < 0)
        return -1;
    put_entry(writer, path, fields[kind]);
    return 0;
}

static int put_modules(struct writer *writer, const json_t *bundle, struct fault *fault)
{
    const json_t *files = json_object_get(bundle, "files"), *file;
    json_auto_t *types = json_object();
    size_t i;

    json_array_foreach(files, i, file)
        json_object_set_new(types, json_get_text(file, "path"),
                            json_string(json_get_text(file, "mediaType")));

    buf_puts(&writer->out, "modules = [\n");
    runtime_write_main(&writer->scratch, json_get_text(bundle, "entrypoint"));
    put_entry(writer, "#main", "esModule");
    module_write_loader(&writer->scratch, types);
    put_entry(writer, LOADER_MODULE, "esModule");
    json_array_foreach(files, i, file)
        if (put_file(writer, file, types, fault) < 0)
            return -1;
    buf_puts(&writer->out, "],\n");
    return 0;
}

static void put_json(struct writer *writer, const char *name, const json_t *value)
{
    json_write(&writer->scratch, value);
    put_entry(writer, name, "json");
}

/* runtime/main.js describes these. A binding's name is a word, so it needs no escapes. */
static void put_bindings(struct writer *writer, const struct version *version)
{
    json_auto_t *values = json_object();
    json_auto_t *names = json_array();

    json_object_update(values, json_object_get(version->spec, "vars"));
    json_object_update(values, version->secrets);
    buf_puts(&writer->out, "bindings = [\n");
    for (size_t i = 0; i < version->binding_count; i++) {
        const struct binding *binding = &version->bindings[i];

        json_array_append_new(names, json_string(binding->name));
        buf_printf(&writer->out,
                   "(name = \"%zu\", wrapped = (moduleName = \"tako:bindings:%s.js\","
                   " innerBindings = [(name = \"service\", service = \"to %s\"),"
                   " (name = \"uid\", text = \"%s\")])),\n",
                   i, binding->kind->name, binding->name, binding->uid);
    }
    for (const struct binding_kind *const *kind = host_kinds; *kind; kind++)
        buf_printf(&writer->out, "(name = \"@%s\", service = \"to @%s\"),\n", (*kind)->name,
                   (*kind)->name);
    put_json(writer, "values", values);
    put_json(writer, "names", names);
    buf_puts(&writer->out, "], globalOutbound = \"to @outbound\",\n");
}

/* The injected header replaces any that the Version's code has set. */
static void put_callback(struct writer *writer, const char *prefix, const char *name)
{
    buf_printf(&writer->out,
               "(name = \"to %s%s\", external = (address = \"unix:" CALLBACK_PATH "\", http = ("
               "style = proxy, injectRequestHeaders = [(name = \"Tako-Binding\", value = \"%s%s\")]"
               "))),\n",
               prefix, name, prefix, name);
}

static int put_config(struct writer *writer, const struct version *version, struct fault *fault)
{
    buf_puts(&writer->out, "using Workerd = import \"/workerd/workerd.capnp\";\n"
                           "const config :Workerd.Config = (\n"
                           "logging = (structuredLogging = true),\nsockets = [\n");
    /* With a header for `request.cf`, workerd does not fill that with the Host's own identity. */
    for (int i = 0; i < ENTRANCE_COUNT; i++)
        buf_printf(&writer->out,
                   "(name = \"%s\", http = (style = %s, cfBlobHeader = \"Tako-Cf\"),"
                   " service = (name = \"worker\", entrypoint = \"%s\")),\n",
                   entrance_names[i], i == ENTRANCE_FETCH ? "proxy" : "host", entrance_names[i]);
    buf_puts(&writer->out, "],\n");
    put_extensions(writer);

    buf_puts(&writer->out, "services = [\n(name = \"internet\", network = (allow = [])),\n");
    for (size_t i = 0; i < version->binding_count; i++)
        put_callback(writer, "", version->bindings[i].name);
    for (const struct binding_kind *const *kind = host_kinds; *kind; kind++)
        put_callback(writer, "@", (*kind)->name);
    buf_printf(&writer->out,
               "(name = \"worker\", worker = (" COMPATIBILITY ", limits = (memoryMb = %d),\n",
               (int)apps_number("/workers/memoryMiB"));
    put_bindings(writer, version);
    if (put_modules(writer, version->bundle, fault) < 0)
        return -1;
    buf_puts(&writer->out, "))]);\n");
    flush(writer);
    return 0;
}

int config_write(const struct version *version, bool with_env, struct fault *fault)
{
    struct writer writer = {memfd_create("workerd", MFD_CLOEXEC), .out.secret = true,
                            .scratch.secret = true};

    if (writer.fd < 0)
        return fault_set(fault, SANDBOX_UNAVAILABLE, "memfd_create: %m");

    struct version bare = {.bundle = version->bundle};
    int status = put_config(&writer, with_env ? version : &bare, fault);
    buf_free(&writer.out);
    buf_free(&writer.scratch);
    if (status == 0 && writer.failure)
        status = fault_set(fault, SANDBOX_UNAVAILABLE, "cannot hold the code in memory: %s",
                           strerrordesc_np(writer.failure));
    if (status < 0) {
        close(writer.fd);
        return -1;
    }
    lseek(writer.fd, 0, SEEK_SET);
    return writer.fd;
}
