#include "apps/logs.h"

#include "apps/nodes/nodes.h"
#include "base/index.h"
#include "base/log.h"
#include "targets/redact.h"

#include <sys/param.h>

enum {
    MAX_MESSAGE_BYTES = 16 << 10,
    MAX_WORKER_BYTES = 512 << 10,
    MAX_TOTAL_BYTES = 16 << 20,
};

/* It is in two queues, both oldest first, so the oldest of all is the first of its Worker's. */
struct log_entry {
    TAILQ_ENTRY(log_entry) in_all;
    STAILQ_ENTRY(log_entry) in_log;
    struct worker_log *log;
    int64_t seq, time;
    const char *level;
    char version[ID_LENGTH + 1];
    size_t len;
    char message[];
};

struct worker_log {
    char *worker;
    STAILQ_HEAD(, log_entry) entries;
    size_t bytes;
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct index logs; /* those that have entries */
static TAILQ_HEAD(, log_entry) all = TAILQ_HEAD_INITIALIZER(all);
static size_t total_bytes;
static int64_t last_seq;

static struct worker_log *open_log(const char *worker)
{
    struct worker_log *log = xcalloc(1, sizeof *log);

    log->worker = xstrdup(worker);
    STAILQ_INIT(&log->entries);
    index_add(&logs, log);
    return log;
}

static void drop_oldest(struct worker_log *log)
{
    struct log_entry *entry = STAILQ_FIRST(&log->entries);

    STAILQ_REMOVE_HEAD(&log->entries, in_log);
    TAILQ_REMOVE(&all, entry, in_all);
    log->bytes -= sizeof *entry + entry->len;
    total_bytes -= sizeof *entry + entry->len;
    free(entry);
    if (STAILQ_EMPTY(&log->entries)) {
        index_remove(&logs, log);
        free(log->worker);
        free(log);
    }
}

static void add(const char *worker, struct log_entry *entry)
{
    struct worker_log *log = entry->log = index_find(&logs, worker) ?: open_log(worker);

    /* From the time, so that a reader's place holds across a restart. */
    last_seq = entry->seq = last_seq < entry->time * 1000 ? entry->time * 1000 : last_seq + 1;
    STAILQ_INSERT_TAIL(&log->entries, entry, in_log);
    TAILQ_INSERT_TAIL(&all, entry, in_all);
    log->bytes += sizeof *entry + entry->len;
    total_bytes += sizeof *entry + entry->len;
    while (log->bytes > MAX_WORKER_BYTES)
        drop_oldest(log);
    while (total_bytes > MAX_TOTAL_BYTES)
        drop_oldest(TAILQ_FIRST(&all)->log);
}

static json_t *secrets_of(const struct version *version)
{
    json_t *secrets = json_array(), *value;
    const char *name;

    json_object_foreach(version->secrets, name, value)
        json_array_append(secrets, value);
    return secrets;
}

void worker_log_hold(struct version *version)
{
    if (version->log_holders++ > 0)
        return;

    json_auto_t *secrets = secrets_of(version);
    version->needles = redact_prepare(secrets);
}

void worker_log_release(struct version *version)
{
    if (--version->log_holders == 0)
        needles_free(&version->needles);
}

void put_redacted(struct buf *out, const struct version *version, struct str text, bool cut_short)
{
    if (version->log_holders > 0) {
        redact_prepared(out, text, &version->needles, cut_short);
        return;
    }

    json_auto_t *secrets = secrets_of(version);
    redact_text(out, text, secrets, cut_short);
}

void worker_log_text(const struct version *version, const char *level, struct str text,
                     bool cut_short)
{
    AUTO_BUF clean = {0};

    put_redacted(&clean, version, text, cut_short);
    if (clean.len > MAX_MESSAGE_BYTES) {
        size_t len = MAX_MESSAGE_BYTES;

        while (len > 0 && (clean.ptr[len] & 0xc0) == 0x80)
            len--;
        buf_truncate(&clean, len);
        cut_short = true;
    }
    buf_puts(&clean, cut_short ? "..." : "");

    struct log_entry *entry = xcalloc(1, sizeof *entry + clean.len);
    entry->time = clock_now();
    entry->level = level;
    entry->len = clean.len;
    memcpy(entry->version, version->uid, strnlen(version->uid, ID_LENGTH));
    memcpy(entry->message, clean.ptr, clean.len);

    pthread_mutex_lock(&mutex);
    add(version->worker, entry);
    pthread_mutex_unlock(&mutex);
}

void worker_log(const struct version *version, const char *level, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *message = xvasprintf(format, args);
    va_end(args);
    worker_log_text(version, level, str_of(message), false);
    free_wiped(message);
}

void worker_alert(const struct version *version, const char *message)
{
    AUTO_BUF clean = {0};

    put_redacted(&clean, version, str_of(message), false);
    log_warn("a Worker's code failed", "worker", version->worker, "version", version->uid, "cause",
             clean.ptr);
    worker_log_text(version, "error", str_of(message), false);
}

static json_t *describe(const struct log_entry *entry)
{
    AUTO_BUF time = {0};

    clock_format(&time, entry->time);
    return json_pack("{sI ss ss ss so}", "seq", (json_int_t)entry->seq, "time", time.ptr, "level",
                     entry->level, "version", entry->version, "message",
                     json_stringn_nocheck(entry->message, entry->len));
}

/* Every later entry comes after `until`, so a reader of several nodes' passes over none. */
static json_t *read_here(const json_t *arguments)
{
    int64_t after = json_get_int(arguments, "after");
    int64_t until = json_get_int(arguments, "until");
    json_t *items = json_array();

    pthread_mutex_lock(&mutex);
    last_seq = MAX(last_seq, until);
    const struct worker_log *log = index_find(&logs, json_get_text(arguments, "worker"));
    for (const struct log_entry *entry = log ? STAILQ_FIRST(&log->entries) : NULL; entry;
         entry = STAILQ_NEXT(entry, in_log))
        if (entry->seq > after && entry->seq <= until)
            json_array_append_new(items, describe(entry));
    pthread_mutex_unlock(&mutex);
    return items;
}

const struct question logs_question = {"logs", read_here};

static int64_t seq_of(const json_t *item)
{
    return json_get_int(item, "seq");
}

static int by_seq(const json_t *a, const json_t *b)
{
    return (seq_of(a) > seq_of(b)) - (seq_of(a) < seq_of(b));
}

json_t *logs_read(const char *worker, int64_t after)
{
    pthread_mutex_lock(&mutex);
    int64_t until = MAX(last_seq, clock_now() * 1000 + 999);
    pthread_mutex_unlock(&mutex);

    json_t *page = nodes_gather(&logs_question,
                                json_pack("{ss sI sI}", "worker", worker, "after",
                                          (json_int_t)after, "until", (json_int_t)until),
                                by_seq);
    const json_t *items = json_object_get(page, "items");
    size_t count = json_array_size(items);

    json_object_set_new(page, "next",
                        json_integer(count ? seq_of(json_array_get(items, count - 1)) : after));
    return page;
}

void logs_clear(void)
{
    pthread_mutex_lock(&mutex);
    while (!TAILQ_EMPTY(&all))
        drop_oldest(TAILQ_FIRST(&all)->log);
    pthread_mutex_unlock(&mutex);
}
