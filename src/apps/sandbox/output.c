/* workerd prints a JSON object a line. Anything else is bubblewrap's, or the dynamic linker's. */
#include "apps/logs.h"
#include "apps/sandbox/parts.h"
#include "base/js_tokens.h"
#include "wire/artifact.h"

#include <errno.h>
#include <unistd.h>

/* runtime/log.js prints these. */
#define WORKING "\"message\":\"\\u0001working\""
#define RESTING "\"message\":\"\\u0001resting\""

#define MESSAGE_KEY "\"message\":\""
#define OUT_OF_MEMORY "Terminating Worker isolate due to memory"
#define FRAME "\n  at "
#define FAILED_START "service worker: "
#define LOOSE_SOCKET "Socket \\\""

enum {
    READ_BYTES = 16384,
    PIPE_BYTES = 65536,
    MAX_LINE_BYTES = 65536,
    /* What the Host spends on a process that prints without end. */
    LINES_A_SECOND = 1000,
    BYTES_A_SECOND = 1 << 20,
};

struct output {
    struct pollable pipe;
    struct fiber *reader;
    struct buf line;
    bool is_cut, has_ended;
    int listening; /* sockets */
    char *cause;   /* of a failed start */
    const char *code;
    int64_t second;
    size_t lines, bytes; /* in that second */
    bool is_dropping;
};

static bool has(struct str line, struct str part)
{
    return memmem(line.ptr, line.len, part.ptr, part.len) != NULL;
}

static bool may_log(struct sandbox *sandbox, size_t len)
{
    struct output *output = sandbox->output;
    int64_t second = clock_steady() / 1000;

    if (second != output->second) {
        output->second = second;
        output->lines = output->bytes = 0;
        output->is_dropping = false;
    }
    output->bytes += len;
    if (++output->lines <= LINES_A_SECOND && output->bytes <= BYTES_A_SECOND)
        return true;
    if (!output->is_dropping)
        worker_log(sandbox->version, "warn", "too much was logged in one second; some is left out");
    output->is_dropping = true;
    return false;
}

/* By hand, since the line may be cut short, or hold escapes that json_parse() refuses. */
static void read_string(struct buf *out, const char *text)
{
    const char *end = text;

    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    js_string_value(out, (struct str){text - 1, (size_t)(end - text) + 2});
}

static const char *level_of(struct str line)
{
    static const char *const levels[][2] = {{"\"level\":\"debug\"", "debug"},
                                            {"\"level\":\"warn\"", "warn"},
                                            {"\"level\":\"error\"", "error"},
                                            {"\"level\":\"fatal\"", "error"}};

    for (size_t i = 0; i < COUNT(levels); i++)
        if (has(line, str_of(levels[i][0])))
            return levels[i][1];
    return "info";
}

static void blame(struct output *output, const char *code, const char *cause)
{
    if (output->cause)
        return;
    output->code = code;
    output->cause = xstrdup(cause);
}

static void report_memory(struct sandbox *sandbox)
{
    const char *reason = "the code ran out of memory, and was stopped (workers.memoryMiB)";

    if (sandbox->state == STARTING)
        sandbox_end(sandbox, reason);
    else
        worker_alert(sandbox->version, reason); /* workerd starts the code afresh */
}

/* Drops each "workerd/io/io-context.c++:2117: failed: remote.jsg.", which is no help to a user. */
static void drop_source_places(struct buf *message, const char *extension)
{
    static const char *const labels[] = {": ", "failed: ", "remote.", "jsg."};
    char *mark;

    for (size_t from = 0; (mark = strstr(message->ptr + from, extension));) {
        const char *number = mark + strlen(extension), *end = number + strspn(number, "0123456789");

        if (end == number) {
            from = (size_t)(end - message->ptr);
            continue;
        }
        for (size_t i = 0; i < COUNT(labels); i++)
            end = after_prefix(end, labels[i]) ?: end;
        while (mark > message->ptr + from && !strchr(" \n", mark[-1]))
            mark--;
        from = (size_t)(mark - message->ptr);

        size_t rest = (size_t)(message->ptr + message->len - end);

        memmove(mark, end, rest);
        buf_truncate(message, from + rest);
    }
}

/* The length of the "\n  at f (tako:main.js:7:9)" that a line starts with, or 0. */
static size_t runtime_frame_length(const char *line)
{
    size_t indent = *line == '\n' ? strspn(line + 1, " ") : 0;
    const char *frame = indent ? after_prefix(line + 1 + indent, "at ") : NULL;

    if (!frame)
        return 0;

    const char *named = memmem(frame, strcspn(frame, "\n"), "(tako:", strlen("(tako:"));
    const char *place = named ?: after_prefix(frame, "tako:") ?: after_prefix(frame, "async tako:");

    return place ? (size_t)(place - line) + strcspn(place, " ,\n") : 0;
}

static void drop_runtime_frames(struct buf *message)
{
    size_t kept = 0;

    for (size_t at = 0, skip; at < message->len; at += skip ?: 1)
        if (!(skip = runtime_frame_length(message->ptr + at)))
            message->ptr[kept++] = message->ptr[at];
    buf_truncate(message, kept);
}

static void log_message(struct sandbox *sandbox, struct str line, struct buf *message,
                        bool is_workerds)
{
    if (is_workerds) {
        drop_source_places(message, ".c++:");
        drop_source_places(message, ".h:");
    }
    drop_runtime_frames(message);
    worker_log_text(sandbox->version, level_of(line), buf_str(message), sandbox->output->is_cut);
}

static void take_message(struct sandbox *sandbox, struct str line, const char *text)
{
    struct output *output = sandbox->output;
    bool is_workerds = has(line, STR("\"source\":\""));
    AUTO_BUF message = {.secret = true};

    /* Modules that fail to load also leave workerd's sockets without their entrypoints. */
    if (is_workerds && sandbox->state == STARTING && after_prefix(text, LOOSE_SOCKET))
        return;
    if (!is_workerds && !may_log(sandbox, line.len))
        return;
    read_string(&message, text);

    const char *cause = is_workerds ? after_prefix(message.ptr, FAILED_START) : NULL;
    if (cause && sandbox->state == STARTING)
        blame(output, INVALID_MODULE, after_prefix(cause, "Uncaught ") ?: cause);
    else if (is_workerds && after_prefix(message.ptr, OUT_OF_MEMORY))
        report_memory(sandbox);
    else if (!is_workerds || may_log(sandbox, line.len))
        log_message(sandbox, line, &message, is_workerds);
}

static void take_line(struct sandbox *sandbox, struct str line)
{
    struct output *output = sandbox->output;
    const char *message = *line.ptr == '{' ? strstr(line.ptr, MESSAGE_KEY) : NULL;

    if (after_prefix(line.ptr, "{\"event\":\"listen\"")) {
        output->listening++;
        fiber_wake(sandbox->supervisor);
    } else if (message && (after_prefix(message, WORKING) || after_prefix(message, RESTING))) {
        sandbox->working = after_prefix(message, WORKING) != NULL;
        sandbox_note_use(sandbox);
    } else if (message) {
        take_message(sandbox, line, message + strlen(MESSAGE_KEY));
    } else if (sandbox->state == STARTING) {
        blame(output, SANDBOX_UNAVAILABLE, line.ptr);
    } else if (may_log(sandbox, line.len)) {
        worker_log_text(sandbox->version, "error", line, output->is_cut);
    }
}

static void take_bytes(struct sandbox *sandbox, struct str bytes)
{
    struct output *output = sandbox->output;

    while (bytes.len > 0) {
        const char *end = memchr(bytes.ptr, '\n', bytes.len);
        size_t len = end ? (size_t)(end - bytes.ptr) : bytes.len;
        size_t room = MAX_LINE_BYTES - output->line.len;

        buf_add(&output->line, bytes.ptr, len < room ? len : room);
        output->is_cut |= len > room;
        if (!end)
            return;
        if (output->line.len > 0)
            take_line(sandbox, buf_str(&output->line));
        buf_truncate(&output->line, 0);
        output->is_cut = false;
        bytes = (struct str){end + 1, bytes.len - len - 1};
    }
}

/* Returns whether there may be more. */
static bool read_some(struct sandbox *sandbox)
{
    static char bytes[READ_BYTES];
    struct output *output = sandbox->output;
    ssize_t got = read(output->pipe.fd, bytes, sizeof bytes);

    if (got <= 0) {
        output->has_ended |= got == 0 || errno != EAGAIN;
        return false;
    }
    take_bytes(sandbox, (struct str){bytes, (size_t)got});
    explicit_bzero(bytes, (size_t)got);
    return true;
}

static void read_all(void *argument)
{
    struct sandbox *sandbox = argument;
    struct output *output = sandbox->output;

    fiber_shield(true);
    while (!output->has_ended) {
        if (read_some(sandbox)) {
            fiber_yield();
        } else if (!output->has_ended) {
            output->pipe.readable = false;
            pollable_await_input(&output->pipe, NEVER);
        }
    }
    fiber_wake(sandbox->supervisor);
}

void output_start(struct sandbox *sandbox)
{
    struct output *output = sandbox->output = xcalloc(1, sizeof *output);

    output->line.secret = true;
    pollable_open(&output->pipe, sandbox->child.output);
    output->reader = fiber_fork(read_all, sandbox);
}

void output_catch_up(struct sandbox *sandbox)
{
    for (int i = 0; i < PIPE_BYTES / READ_BYTES && read_some(sandbox); i++)
        ;
}

bool output_says_ready(const struct sandbox *sandbox)
{
    return sandbox->output->listening == ENTRANCE_COUNT;
}

bool output_has_ended(const struct sandbox *sandbox)
{
    return sandbox->output->has_ended;
}

/* The first "at PATH:LINE:COLUMN" that is in the bundle. */
static struct str find_place(const struct version *version, const char *trace)
{
    const json_t *files = json_object_get(version->bundle, "files"), *file;
    size_t i;

    while ((trace = strstr(trace, FRAME))) {
        trace += strlen(FRAME);
        json_array_foreach(files, i, file) {
            const char *rest = after_prefix(trace, json_get_text(file, "path"));

            if (rest && *rest == ':')
                return (struct str){trace, (size_t)(rest - trace) + strspn(rest, ":0123456789")};
        }
    }
    return STR("");
}

/* workerd does not say which WebAssembly module it could not compile. */
static void list_suspects(struct buf *out, const struct version *version, bool of_wasm)
{
    const json_t *files = json_object_get(version->bundle, "files"), *file;
    size_t i;

    json_array_foreach(files, i, file)
        if (of_wasm && streq(json_get_text(file, "mediaType"), MEDIA_WASM))
            buf_printf(out, "%s%s", out->len ? " or " : "", json_get_text(file, "path"));
    if (out->len == 0)
        buf_puts(out, json_get_text(version->bundle, "entrypoint"));
}

static void explain(struct sandbox *sandbox, const char *code, const char *cause)
{
    const char *trace = strstr(cause, FRAME) ?: strchr(cause, '\0');
    AUTO_BUF place = {0};

    if (streq(code, SANDBOX_UNAVAILABLE)) {
        fault_set(&sandbox->fault, code, "the sandbox cannot be set up: %s", cause);
        return;
    }
    buf_put(&place, find_place(sandbox->version, trace));
    if (place.len == 0)
        list_suspects(&place, sandbox->version, after_prefix(cause, "CompileError"));
    fault_set(&sandbox->fault, code, "%s: %.*s", place.ptr, (int)(trace - cause), cause);
}

void output_finish(struct sandbox *sandbox)
{
    struct output *output = sandbox->output;

    fiber_join(output->reader);
    if (output->cause && !output_says_ready(sandbox) && !sandbox->fault.code)
        explain(sandbox, output->code, output->cause);
    pollable_close(&output->pipe);
    buf_free(&output->line);
    free(output->cause);
    free(TAKE(sandbox->output));
}
