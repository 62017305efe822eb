/*
 * An export or a script is longer than a request or an answer may be, and must still be one moment
 * or one transaction. So it waits in a file that has no name, which no crash can leave behind.
 */
#include "apps/sql/sqlite.h"
#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 4 << 20,
    MAX_FOR_ONE_DATABASE = 4,
    KEPT_MILLISECONDS = 600000,
    TEXT_FOR_A_BYTE = 4, /* a script may be this many times as long as a database */
};

struct transfer {
    LIST_ENTRY(transfer) link;
    char id[ID_LENGTH + 1], uid[ID_LENGTH + 1];
    bool is_upload, in_use;
    int fd;
    int64_t size;
    struct timer expiry;
};

/* What a method hands to another thread. */
struct step {
    struct binding_call *call;
    struct transfer *transfer;
    const char *path;
    int64_t offset;
    struct buf bytes;
    struct db_script script;
    struct db_failure failure;
};

/* Newest first. */
static LIST_HEAD(, transfer) transfers;

/* Freeing a large file's blocks takes a while. */
static void close_file(void *transfer)
{
    close_pointer(&((struct transfer *)transfer)->fd);
    free(transfer);
}

static void discard(void *transfer)
{
    offload(close_file, transfer);
}

static void end_transfer(struct transfer *transfer)
{
    LIST_REMOVE(transfer, link);
    timer_set(&transfer->expiry, NEVER);
    fiber_start(discard, transfer);
}

static void expire(struct timer *timer)
{
    end_transfer(CONTAINER(timer, struct transfer, expiry));
}

/* A client that goes away leaves its transfer behind, so the oldest makes room. */
static int make_room(const char *uid, struct db_failure *failure)
{
    struct transfer *transfer, *oldest = NULL;
    int count = 0;

    LIST_FOREACH(transfer, &transfers, link) {
        if (!streq(transfer->uid, uid))
            continue;
        count++;
        oldest = transfer->in_use ? oldest : transfer;
    }
    if (count < MAX_FOR_ONE_DATABASE)
        return 0;
    if (!oldest)
        return db_fail(failure, DB_BUSY, "the database has %d transfers under way", count);
    end_transfer(oldest);
    return 0;
}

static int fail_on_file(struct step *step)
{
    struct error cause;

    error_errno(&cause, "cannot keep SQL text for %s", step->path);
    return db_unavailable(&step->failure, &cause);
}

static void open_file(void *argument)
{
    struct step *step = argument;

    step->transfer->fd = open(sqlite_folder(step->call), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (step->transfer->fd < 0)
        fail_on_file(step);
}

static int begin_transfer(struct step *step, bool is_upload)
{
    if (make_room(step->call->uid, &step->failure) < 0)
        return -1;

    struct transfer *transfer = step->transfer = xmalloc(sizeof *transfer);
    *transfer = (struct transfer){.is_upload = is_upload, .in_use = true, .expiry.fire = expire};
    memcpy(transfer->id, id_new(&step->call->pool, 't'), ID_LENGTH);
    memcpy(transfer->uid, step->call->uid, ID_LENGTH);
    LIST_INSERT_HEAD(&transfers, transfer, link);
    offload(open_file, step);
    return transfer->fd < 0 ? -1 : 0;
}

static int find_transfer(struct step *step, bool is_upload)
{
    struct str id = json_str(json_object_get(step->call->arguments, "transfer"));
    struct transfer *transfer;

    LIST_FOREACH(transfer, &transfers, link) {
        if (!str_equal(id, str_of(transfer->id)) || !streq(transfer->uid, step->call->uid) ||
            transfer->is_upload != is_upload)
            continue;
        if (transfer->in_use)
            return db_fail(&step->failure, DB_BUSY, "another call is using that transfer");
        transfer->in_use = true;
        timer_set(&transfer->expiry, NEVER);
        step->transfer = transfer;
        return 0;
    }
    return db_fail(&step->failure, DB_BAD_SHAPE, "there is no such transfer, or it has ended");
}

static int read_offset(struct step *step)
{
    if (json_to_uint(json_object_get(step->call->arguments, "offset"), &step->offset) &&
        step->offset <= step->transfer->size)
        return 0;
    return db_fail(&step->failure, DB_BAD_SHAPE, "offset must be from 0 to the transfer's length");
}

static void release(struct step *step, bool is_over)
{
    struct transfer *transfer = step->transfer;

    buf_free(&step->bytes);
    if (transfer && (is_over || step->failure.fault != DB_OK)) {
        end_transfer(transfer);
    } else if (transfer) {
        transfer->in_use = false;
        timer_set(&transfer->expiry, clock_steady() + KEPT_MILLISECONDS);
    }
}

static void answer_transfer(struct step *step)
{
    const struct transfer *transfer = step->transfer;
    json_t *result = transfer ? json_pack("{ss sI}", "transfer", transfer->id, "bytes",
                                          (json_int_t)transfer->size)
                              : NULL;

    release(step, false);
    sqlite_conclude(step->call, result, &step->failure);
}

/* On a connection of its own, so that the database's calls go on meanwhile. */
static void write_export(void *argument)
{
    struct step *step = argument;
    struct db_limits limits = door_limits();
    CLEANUP(db_free_pointer) struct database *database = db_new(step->path, &limits);

    if (db_export(database, step->transfer->fd, &step->failure) == 0)
        step->transfer->size = lseek(step->transfer->fd, 0, SEEK_END);
}

void sqlite_export(struct binding_call *call)
{
    struct step step = {.call = call, .path = sqlite_path(call)};

    if (begin_transfer(&step, false) == 0)
        offload(write_export, &step);
    answer_transfer(&step);
}

static void read_piece(void *argument)
{
    struct step *step = argument;
    char *room = buf_reserve(&step->bytes, PIECE_BYTES);
    ssize_t got = pread(step->transfer->fd, room, PIECE_BYTES, step->offset);

    if (got < 0)
        fail_on_file(step);
    else
        buf_grew(&step->bytes, (size_t)got);
}

void sqlite_download(struct binding_call *call)
{
    struct step step = {.call = call, .path = sqlite_path(call)};

    if (find_transfer(&step, false) == 0 && read_offset(&step) == 0)
        offload(read_piece, &step);
    if (step.failure.fault == DB_OK)
        outgoing_finish(call_answer_bytes(call, NULL, (int64_t)step.bytes.len),
                        buf_str(&step.bytes));
    else
        sqlite_conclude(call, NULL, &step.failure);
    release(&step, step.bytes.len == 0);
}

/* A piece that is sent again replaces all from its offset on. */
static void write_piece(void *argument)
{
    struct step *step = argument;
    struct transfer *transfer = step->transfer;

    transfer->size = step->offset + (int64_t)step->bytes.len;
    if (transfer->size > door_limits().size_bytes * TEXT_FOR_A_BYTE)
        db_fail(&step->failure, DB_BAD_SQL, "the file is over %d times databases.sizeMiB",
                TEXT_FOR_A_BYTE);
    else if (lseek(transfer->fd, step->offset, SEEK_SET) < 0 ||
             file_write_fd(transfer->fd, buf_str(&step->bytes)) < 0)
        fail_on_file(step);
}

void sqlite_upload(struct binding_call *call)
{
    struct step step = {.call = call, .path = sqlite_path(call)};
    bool is_first = !json_object_get(call->arguments, "transfer");

    if (incoming_collect(&call->visit->request, &step.bytes, PIECE_BYTES) != 0)
        db_fail(&step.failure, DB_BAD_SHAPE, "a piece may have at most %d bytes", PIECE_BYTES);
    else if ((is_first ? begin_transfer(&step, true) : find_transfer(&step, true)) == 0 &&
             read_offset(&step) == 0)
        offload(write_piece, &step);
    answer_transfer(&step);
}

/* Maps the text, with a NUL after it. */
static int map_script(struct step *step)
{
    const struct transfer *transfer = step->transfer;
    size_t len = (size_t)transfer->size;

    if (ftruncate(transfer->fd, transfer->size) < 0 ||
        ftruncate(transfer->fd, transfer->size + 1) < 0)
        return fail_on_file(step);

    const char *text = mmap(NULL, len + 1, PROT_READ, MAP_PRIVATE, transfer->fd, 0);
    if (text == MAP_FAILED)
        return fail_on_file(step);
    step->script.text = (struct str){text, len};
    return 0;
}

static void unmap_script(struct step *step)
{
    munmap((void *)step->script.text.ptr, step->script.text.len + 1);
}

static void run_script(struct database *database, void *context, struct db_failure *failure)
{
    struct step *step = context;

    if (map_script(step) < 0)
        return;
    step->script.rights = DB_DEFER | DB_FRAMED | DB_INTROSPECT;
    db_run_script(database, &step->script, failure);
    unmap_script(step);
}

static void load_script(struct database *database, void *context, struct db_failure *failure)
{
    struct step *step = context;
    bool replace = json_is_true(json_object_get(step->call->arguments, "replace"));

    if (map_script(step) < 0)
        return;
    db_load(database, &step->script, replace, failure);
    unmap_script(step);
}

/* The transfer ends whatever happens, so a call that is repeated cannot run it twice. */
static void use_upload(struct binding_call *call, door_work *work)
{
    const char *name = json_get_text(call->arguments, "name");
    struct step step = {.call = call, .path = sqlite_path(call), .script.name = name ? name : "-"};

    if (find_transfer(&step, true) == 0)
        door_run(step.path, work, &step, &step.failure);
    release(&step, true);
    sqlite_conclude(call,
                    json_pack("{sI sI}", "statements", (json_int_t)step.script.statements,
                              "rowsWritten", (json_int_t)step.script.rows_written),
                    &step.failure);
}

void sqlite_run(struct binding_call *call)
{
    use_upload(call, run_script);
}

void sqlite_load(struct binding_call *call)
{
    use_upload(call, load_script);
}
