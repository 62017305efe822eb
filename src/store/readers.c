#include "store/readers.h"

#include "base/log.h"

#include <pthread.h>

enum {
    MAX_READERS = 8
};

struct reader {
    struct txn *txn; /* NULL until it is needed */
    bool taken;
    bool has_snapshot;
    bool may_keep; /* the writer has rested ever since the snapshot was taken */
};

struct readers {
    const struct backend *backend;
    const struct store_options *options;
    pthread_mutex_t mutex;
    pthread_cond_t returned;
    bool writer_rests;
    struct reader all[MAX_READERS]; /* the first free one is used, so few caches fill */
};

struct readers *readers_new(const struct backend *backend, const struct store_options *options)
{
    struct readers *readers = xmalloc(sizeof *readers);

    *readers = (struct readers){backend, options, PTHREAD_MUTEX_INITIALIZER,
                                PTHREAD_COND_INITIALIZER, .writer_rests = !backend->shared};
    return readers;
}

void readers_free(struct readers *readers)
{
    for (size_t i = 0; i < MAX_READERS; i++)
        sql_disconnect(readers->all[i].txn);
    free(readers);
}

static struct reader *first_free(struct readers *readers)
{
    for (size_t i = 0; i < MAX_READERS; i++)
        if (!readers->all[i].taken)
            return &readers->all[i];
    return NULL;
}

struct txn *readers_take(struct readers *readers)
{
    struct reader *reader;

    pthread_mutex_lock(&readers->mutex);
    while (!(reader = first_free(readers)))
        pthread_cond_wait(&readers->returned, &readers->mutex);
    reader->taken = true;
    reader->may_keep = readers->writer_rests;
    if (!reader->txn)
        reader->txn = readers->backend->open_reader(readers->options);
    pthread_mutex_unlock(&readers->mutex);

    if (!reader->has_snapshot)
        sql_begin(reader->txn);
    reader->has_snapshot = true;
    return reader->txn;
}

static enum store_result end_snapshot(struct reader *reader)
{
    struct error error;
    enum store_result result = sql_end(reader->txn, &error);

    reader->has_snapshot = false;
    if (result != STORE_OK) {
        log_error("cannot read from the store", "error", error.message);
        sql_disconnect(TAKE(reader->txn));
    }
    return result;
}

enum store_result readers_return(struct readers *readers, struct txn *txn)
{
    struct reader *reader = readers->all;
    enum store_result result = STORE_OK;

    pthread_mutex_lock(&readers->mutex);
    while (reader->txn != txn)
        reader++;
    if (!reader->may_keep || txn_has_failed(txn))
        result = end_snapshot(reader);
    reader->taken = false;
    pthread_cond_signal(&readers->returned);
    pthread_mutex_unlock(&readers->mutex);
    return result;
}

void readers_drop_snapshots(struct readers *readers)
{
    pthread_mutex_lock(&readers->mutex);
    readers->writer_rests = false;
    for (struct reader *reader = readers->all; reader < readers->all + MAX_READERS; reader++) {
        reader->may_keep = false;
        if (!reader->taken && reader->has_snapshot)
            end_snapshot(reader);
    }
    pthread_mutex_unlock(&readers->mutex);
}

void readers_keep_snapshots(struct readers *readers)
{
    pthread_mutex_lock(&readers->mutex);
    readers->writer_rests = true;
    pthread_mutex_unlock(&readers->mutex);
}
