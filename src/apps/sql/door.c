/*
 * 1. A database with work, or whose file is open, has a keeper: a fiber that hands that work to a
 *    spare thread, a batch at a time. A batch is the calls at the head of the queue, or one job.
 * 2. A keeper needs one of databases.maxOpen places. While another waits for one, the keeper that
 *    has been idle longest gives up its own, or else the first to finish a batch.
 * 3. No more than MAX_THREADS keepers use a thread at once, however many files are open.
 * 4. Only calls keep a file open, so that observing a database costs no memory.
 */
#include "apps/sql/door.h"

#include "base/index.h"

enum {
    MAX_BATCH = 256,
    MAX_THREADS = 64,
    MAX_ARGUMENTS_MIB = 32,
};

struct ticket {
    TAILQ_ENTRY(ticket) link;
    struct fiber *fiber;
    struct db_call *call; /* or else: */
    door_work *work;
    void *context;
    struct db_failure *failure;
    bool taken, done;
};

struct keeper {
    char *path; /* its key */
    struct database *database;
    struct fiber *fiber;
    TAILQ_HEAD(, ticket) queue;
    TAILQ_ENTRY(keeper) idle_link;
    int64_t close_time;
};

struct batch {
    struct database *database;
    struct ticket *tickets[MAX_BATCH];
    struct db_call *calls[MAX_BATCH];
    size_t count, settled;
};

static struct index keepers;
static TAILQ_HEAD(, keeper) idle = TAILQ_HEAD_INITIALIZER(idle);
static struct {
    int64_t held, wanted, leaving;
    struct waiters waiters;
} places;
static struct {
    int held;
    struct waiters waiters;
} threads;
static struct waiters for_closing;

struct db_limits door_limits(void)
{
    return (struct db_limits){
        .call_milliseconds = apps_milliseconds("/databases/callSeconds"),
        .script_milliseconds = apps_milliseconds("/databases/scriptSeconds"),
        .memory_bytes = apps_number("/databases/memoryMiB") << 20,
        .size_bytes = apps_number("/databases/sizeMiB") << 20,
    };
}

static bool is_place_wanted(void)
{
    return places.wanted > places.leaving;
}

static void rouse_longest_idle(void)
{
    if (is_place_wanted() && !TAILQ_EMPTY(&idle))
        fiber_wake(TAILQ_FIRST(&idle)->fiber);
}

static void take_place(void)
{
    if (places.held < apps_number("/databases/maxOpen")) {
        places.held++;
        return;
    }
    places.wanted++;
    rouse_longest_idle();

    /* When the Host stops, those that hold a place leave, so this ends. */
    bool was_shielded = fiber_shield(true);
    waiters_wait(&places.waiters, NEVER);
    fiber_shield(was_shielded);
}

static void take_thread(void)
{
    bool was_shielded = fiber_shield(true);

    if (threads.held < MAX_THREADS)
        threads.held++;
    else
        waiters_wait(&threads.waiters, NEVER);
    fiber_shield(was_shielded);
}

static void leave_thread(void)
{
    threads.held -= !waiters_wake_one(&threads.waiters);
}

static void close_database(void *database)
{
    db_close(database);
}

static void leave_place(struct keeper *keeper)
{
    places.leaving++;
    rouse_longest_idle();
    take_thread();
    offload(close_database, keeper->database);
    leave_thread();
    places.leaving--;
    if (waiters_wake_one(&places.waiters))
        places.wanted--;
    else
        places.held--;
}

static void run_batch(void *argument)
{
    struct batch *batch = argument;
    struct ticket *first = batch->tickets[0];

    batch->settled = 1;
    if (first->call)
        batch->settled = db_run_calls(batch->database, batch->calls, batch->count);
    else
        first->work(batch->database, first->context, first->failure);
}

static void serve_batch(struct keeper *keeper)
{
    struct batch batch;
    struct ticket *ticket = TAILQ_FIRST(&keeper->queue);

    batch.database = keeper->database;
    batch.count = 0;
    do {
        ticket->taken = true;
        batch.tickets[batch.count] = ticket;
        batch.calls[batch.count++] = ticket->call;
        ticket = TAILQ_NEXT(ticket, link);
    } while (ticket && ticket->call && batch.calls[0] && batch.count < MAX_BATCH);

    offload(run_batch, &batch);
    for (size_t i = 0; i < batch.count; i++) {
        ticket = batch.tickets[i];
        ticket->taken = false;
        ticket->done = i < batch.settled;
        if (ticket->done)
            TAILQ_REMOVE(&keeper->queue, ticket, link);
        fiber_wake(ticket->fiber);
    }
    if (batch.calls[0])
        keeper->close_time = clock_steady() + apps_milliseconds("/databases/idleSeconds");
    /* Those whose wait has run out meanwhile leave now. */
    if (batch.settled < batch.count)
        fiber_yield();
}

/* False once it should close. */
static bool await_work(struct keeper *keeper)
{
    bool waiting = true;

    TAILQ_INSERT_TAIL(&idle, keeper, idle_link);
    while (waiting && TAILQ_EMPTY(&keeper->queue) && !is_place_wanted())
        waiting = fiber_park(keeper->close_time);
    TAILQ_REMOVE(&idle, keeper, idle_link);
    if (TAILQ_EMPTY(&keeper->queue))
        return false;
    /* If it was asked for its place as work came, that is now for the next to give. */
    rouse_longest_idle();
    return true;
}

static void keep(void *argument)
{
    struct keeper *keeper = argument;

    while (!TAILQ_EMPTY(&keeper->queue)) {
        take_place();
        while (await_work(keeper)) {
            take_thread();
            if (!TAILQ_EMPTY(&keeper->queue))
                serve_batch(keeper);
            leave_thread();
            if (is_place_wanted() && TAILQ_EMPTY(&idle))
                break;
        }
        leave_place(keeper);
    }
    index_remove(&keepers, keeper);
    db_free(keeper->database);
    free(keeper->path);
    free(keeper);
    waiters_wake_all(&for_closing);
}

struct closing {
    const char *folder;
    bool any;
};

static void close_if_under(void *record, void *context)
{
    struct keeper *keeper = record;
    struct closing *closing = context;

    if (!after_prefix(keeper->path, closing->folder))
        return;
    closing->any = true;
    keeper->close_time = 0;
    fiber_wake(keeper->fiber);
}

void door_close_under(const char *folder)
{
    struct closing closing;

    do {
        closing = (struct closing){folder, false};
        index_each(&keepers, close_if_under, &closing);
    } while (closing.any && waiters_wait(&for_closing, NEVER));
}

static struct keeper *keeper_of(const char *path)
{
    struct keeper *keeper = index_find(&keepers, path);

    if (keeper)
        return keeper;

    struct db_limits limits = door_limits();
    keeper = xcalloc(1, sizeof *keeper);
    keeper->path = xstrdup(path);
    keeper->database = db_new(path, &limits);
    TAILQ_INIT(&keeper->queue);
    keeper->fiber = fiber_start(keep, keeper);
    index_add(&keepers, keeper);
    return keeper;
}

static void submit(const char *path, struct ticket *ticket, const char *patience)
{
    struct keeper *keeper = keeper_of(path);
    int64_t deadline = clock_steady() + apps_milliseconds(patience);

    ticket->fiber = fiber_self();
    ticket->failure->fault = DB_OK;
    if (TAILQ_EMPTY(&keeper->queue))
        fiber_wake(keeper->fiber);
    TAILQ_INSERT_TAIL(&keeper->queue, ticket, link);
    while (!ticket->done) {
        if (ticket->taken) {
            bool was_shielded = fiber_shield(true);

            fiber_park(NEVER);
            fiber_shield(was_shielded);
        } else if (fiber_is_cancelled() || clock_steady() >= deadline) {
            TAILQ_REMOVE(&keeper->queue, ticket, link);
            db_fail(ticket->failure, DB_BUSY, "the database was occupied for too long; try again");
            return;
        } else {
            fiber_park(deadline);
        }
    }
}

void door_run(const char *path, door_work *work, void *context, struct db_failure *failure)
{
    submit(path, &(struct ticket){.work = work, .context = context, .failure = failure},
           "/databases/scriptSeconds");
}

void door_look(const char *path, door_work *work, void *context, struct db_failure *failure)
{
    submit(path, &(struct ticket){.work = work, .context = context, .failure = failure},
           "/databases/busySeconds");
}

void door_serve(struct binding_call *call, const char *path, enum db_method method, unsigned rights,
                const char *const names[DB_FAULT_COUNT])
{
    struct db_call sql = {.method = method, .rights = rights, .arguments = call->arguments};
    AUTO_BUF payload = {0};

    if (incoming_collect(&call->visit->request, &payload, MAX_ARGUMENTS_MIB << 20) == 0) {
        sql.text = buf_str(&payload);
        submit(path, &(struct ticket){.call = &sql, .failure = &sql.failure},
               "/databases/busySeconds");
    } else {
        db_fail(&sql.failure, DB_BAD_SQL, "the call's SQL and parameters are over %d MiB as JSON",
                MAX_ARGUMENTS_MIB);
    }
    if (sql.failure.fault == DB_OK)
        call_answer_text(call, buf_str(&sql.result));
    else
        call_fail(call, names[sql.failure.fault], "%s", sql.failure.error.message);
    buf_free(&sql.result);
}
