/* The store's threads: the writer with its group commit, and those for reads. */
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/backend.h"
#include "store/queue.h"
#include "store/readers.h"

#include <semaphore.h>

enum {
    PROBE_MILLISECONDS = 500,
    MAX_READ_THREADS = 3,
};

struct store {
    struct txn *writer;
    struct queue writes;
    pthread_t writing;
    void (*_Atomic on_connect)(struct txn *txn, void *context);
    void *connect_context;

    struct readers *readers;
    struct queue long_reads, short_reads;
    pthread_t reading[MAX_READ_THREADS + 1];
    unsigned read_threads;

    pthread_mutex_t mutex; /* for reading `stats` on any thread but the writer's */
    struct store_stats stats;
};

static void record_commit(struct store *store, enum store_result result, size_t jobs,
                          int64_t microseconds, const struct error *error)
{
    bool was_writable = store->stats.writable;

    pthread_mutex_lock(&store->mutex);
    store->stats.commits++;
    store->stats.jobs += jobs;
    store->stats.failures += result != STORE_OK;
    store->stats.commit_microseconds += (uint64_t)microseconds;
    store->stats.writable = result != STORE_UNAVAILABLE;
    pthread_mutex_unlock(&store->mutex);

    if (result == STORE_BROKEN || (result == STORE_UNAVAILABLE && was_writable))
        log_error("cannot write to the store", "error", error->message);
    else if (result == STORE_OK && !was_writable)
        log_info("the store takes writes again");
}

/* Returns how many ran. */
static size_t run_jobs(struct txn *txn, struct job *jobs)
{
    size_t count = 0;

    for (struct job *job = jobs; job && txn->backend->foresee; job = job->next)
        if (job->foresee)
            job->foresee(job, txn);
    for (struct job *job = jobs; job && !txn_has_failed(txn); job = job->next, count++) {
        txn_use_pool(txn, job->pool);
        job->run(job, txn);
    }
    return count;
}

static void finish_jobs(struct job *jobs, enum store_result result)
{
    for (struct job *job = jobs, *next; job; job = next) {
        next = job->next;
        job->done(job, result);
    }
}

/* Those that came while the batch waited for its turn would otherwise wait for another. */
static size_t run_latecomers(struct store *store, struct job *jobs)
{
    while (jobs->next)
        jobs = jobs->next;
    queue_take(&store->writes, true, 0, &jobs->next);
    return run_jobs(store->writer, jobs->next);
}

/* A failure closes the connection, so this is repeated until a commit has had it. */
static void greet_server(struct store *store, struct pool *pool)
{
    struct txn *txn = store->writer;

    if (!txn->has_connected || !store->on_connect)
        return;
    txn->has_connected = false;
    txn_use_pool(txn, pool);
    store->on_connect(txn, store->connect_context);
}

static void run_batch(struct store *store, struct job *jobs)
{
    struct txn *txn = store->writer;
    int64_t began = clock_steady_us();
    AUTO_POOL pool = {0};
    struct error error;

    sql_begin(txn);
    greet_server(store, &pool);
    size_t count = run_jobs(txn, jobs);
    if (txn->backend->waited && txn->backend->waited(txn))
        count += run_latecomers(store, jobs);
    bool changed = txn->backend->changed(txn);
    enum store_result result = sql_end(txn, &error);
    if (changed || result != STORE_OK)
        record_commit(store, result, count, clock_steady_us() - began, &error);
    finish_jobs(jobs, result);
}

static void probe_run(struct job *job, struct txn *txn)
{
    (void)job;
    store_touch(txn);
}

static void probe_done(struct job *job, enum store_result result)
{
    (void)job, (void)result;
}

static void *write_batches(void *argument)
{
    struct store *store = argument;
    const struct backend *backend = store->writer->backend;
    int64_t deadline = NEVER;

    for (struct job *jobs; queue_take(&store->writes, true, deadline, &jobs);) {
        /* A Host that is not ready gets no traffic, so it must notice recovery by itself. */
        struct job probe = {.run = probe_run, .done = probe_done};

        readers_drop_snapshots(store->readers);
        if (jobs || !store->stats.writable)
            run_batch(store, jobs ? jobs : &probe);
        deadline = backend->tidy ? backend->tidy(store->writer) : NEVER;
        if (!backend->shared)
            readers_keep_snapshots(store->readers);
        if (!store->stats.writable)
            deadline = clock_steady() + PROBE_MILLISECONDS;
    }
    return NULL;
}

void store_on_connect(struct store *store, void (*run)(struct txn *txn, void *context),
                      void *context)
{
    store->connect_context = context;
    store->on_connect = run;
}

void store_submit(struct store *store, struct job *job)
{
    queue_add(&store->writes, job);
}

struct awaited_job {
    struct job job;
    void (*run)(struct txn *txn, void *context);
    void *context;
    enum store_result result;
    sem_t finished;
};

static void awaited_run(struct job *job, struct txn *txn)
{
    struct awaited_job *awaited = CONTAINER(job, struct awaited_job, job);

    awaited->run(txn, awaited->context);
}

static void awaited_done(struct job *job, enum store_result result)
{
    struct awaited_job *awaited = CONTAINER(job, struct awaited_job, job);

    awaited->result = result;
    sem_post(&awaited->finished);
}

enum store_result store_write(struct store *store, struct pool *pool,
                              void (*run)(struct txn *txn, void *context), void *context)
{
    struct awaited_job awaited = {
        .job = {.pool = pool, .run = awaited_run, .done = awaited_done},
        .run = run,
        .context = context,
    };

    sem_init(&awaited.finished, 0, 0);
    store_submit(store, &awaited.job);
    while (sem_wait(&awaited.finished) < 0)
        ;
    sem_destroy(&awaited.finished);
    return awaited.result;
}

struct txn *store_read_begin(struct store *store, struct pool *pool)
{
    struct txn *txn = readers_take(store->readers);

    txn_use_pool(txn, pool);
    return txn;
}

enum store_result store_read_end(struct store *store, struct txn *txn)
{
    return readers_return(store->readers, txn);
}

static void run_reads(struct store *store, struct queue *queue, bool in_batches)
{
    for (struct job *jobs; queue_take(queue, in_batches, NEVER, &jobs);) {
        struct txn *txn = readers_take(store->readers);

        run_jobs(txn, jobs);
        finish_jobs(jobs, readers_return(store->readers, txn));
    }
}

static void *run_long_reads(void *store)
{
    run_reads(store, &((struct store *)store)->long_reads, false);
    return NULL;
}

static void *run_short_reads(void *store)
{
    run_reads(store, &((struct store *)store)->short_reads, true);
    return NULL;
}

void store_submit_read(struct store *store, struct job *job, bool is_long)
{
    queue_add(is_long ? &store->long_reads : &store->short_reads, job);
}

bool store_is_shared(const struct store *store)
{
    return store->writer->backend->shared;
}

struct store_stats store_stats(struct store *store)
{
    pthread_mutex_lock(&store->mutex);
    struct store_stats stats = store->stats;
    pthread_mutex_unlock(&store->mutex);
    if (store->writer->backend->is_silent && store->writer->backend->is_silent())
        stats.writable = false;
    return stats;
}

struct store *store_open(const struct store_options *options, struct error *error)
{
    const struct backend *backend = options->url ? &postgres_backend : &sqlite_backend;
    struct txn *writer = backend->open_writer(options, error);

    if (!writer)
        return NULL;
    struct store *store = xmalloc(sizeof *store);
    *store = (struct store){
        .writer = writer,
        .writes = QUEUE_INIT,
        .readers = readers_new(backend, options),
        .long_reads = QUEUE_INIT,
        .short_reads = QUEUE_INIT,
        /* Lists mostly wait for memory, so one more than the spare cores still gains. */
        .read_threads = threads_for_spare_cores(MAX_READ_THREADS - 1) + 1,
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .stats.writable = true,
    };
    store->writing = thread_start("writer", write_batches, store);
    for (unsigned i = 0; i < store->read_threads; i++)
        store->reading[i] = thread_start("reader", run_long_reads, store);
    if (backend->shared)
        store->reading[store->read_threads++] = thread_start("reader", run_short_reads, store);
    return store;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    queue_close(&store->long_reads);
    queue_close(&store->short_reads);
    for (unsigned i = 0; i < store->read_threads; i++)
        pthread_join(store->reading[i], NULL);
    queue_close(&store->writes);
    pthread_join(store->writing, NULL);
    readers_free(store->readers);
    sql_disconnect(store->writer);
    free(store);
}
