#include "apps/apps.h"

struct awaited_job {
    struct job job;
    struct errand errand;
    transaction *run;
    void *context;
    enum store_result result;
};

static void run_job(struct job *job, struct txn *txn)
{
    struct awaited_job *awaited = CONTAINER(job, struct awaited_job, job);

    awaited->run(txn, awaited->context);
}

static void finish_job(struct job *job, enum store_result result)
{
    struct awaited_job *awaited = CONTAINER(job, struct awaited_job, job);

    awaited->result = result;
    errand_finish(&awaited->errand);
}

static enum store_result await(void (*submit)(struct store *, struct job *), struct pool *pool,
                               transaction *run, void *context)
{
    struct awaited_job awaited = {
        .job = {.pool = pool, .run = run_job, .done = finish_job},
        .errand = ERRAND_INIT,
        .run = run,
        .context = context,
    };

    submit(apps.engine->store, &awaited.job);
    errand_wait(&awaited.errand);
    return awaited.result;
}

static void submit_short_read(struct store *store, struct job *job)
{
    store_submit_read(store, job, false);
}

static void submit_long_read(struct store *store, struct job *job)
{
    store_submit_read(store, job, true);
}

enum store_result await_read(struct pool *pool, transaction *run, void *context)
{
    struct store *store = apps.engine->store;

    if (store_is_shared(store))
        return await(submit_short_read, pool, run, context);

    struct txn *txn = store_read_begin(store, pool);
    run(txn, context);
    return store_read_end(store, txn);
}

enum store_result await_long_read(struct pool *pool, transaction *run, void *context)
{
    return await(submit_long_read, pool, run, context);
}

enum store_result await_write(struct pool *pool, transaction *run, void *context)
{
    return await(store_submit, pool, run, context);
}
