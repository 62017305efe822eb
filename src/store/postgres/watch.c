/*
 * A node's ear: a connection that listens, and looks after the writers' lock. It also finds out
 * when the server has fallen silent, and is then the only one that waits for it.
 */
#include "base/clock.h"
#include "base/log.h"
#include "base/thread.h"
#include "store/cluster.h"
#include "store/postgres/postgres.h"

#include <poll.h>

enum {
    TICK_MILLISECONDS = 250,
    SILENCE_SECONDS = 4
};

struct watch {
    struct postgres *pg;
    void (*hear)(int64_t form, void *context);
    void *context;
    int64_t asked_at; /* clock_steady() */
    pthread_t thread;
    struct bell stop;
};

/* No timeout of the server's covers a client that stops in the middle of a message. */
static void evict_silent_writer(struct watch *watch)
{
    int64_t half_lease = watch->pg->options->lease_seconds * 500;

    if (clock_steady() < watch->asked_at + TICK_MILLISECONDS)
        return;
    watch->asked_at = clock_steady();
    if (sql_int(0, &watch->pg->txn,
                "SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)"
                " WHERE datname = current_database() AND relation = 'format'::regclass"
                " AND mode = 'ExclusiveLock' AND granted AND wait_event_type = 'Client'"
                " AND state_change < clock_timestamp() - ? * interval '1 millisecond'",
                V(half_lease)))
        log_warn("disconnected a node that fell silent while writing");
}

/* False once the connection has failed. */
static bool listen_once(struct watch *watch)
{
    PGconn *conn = watch->pg->conn;

    evict_silent_writer(watch);
    if (txn_has_failed(&watch->pg->txn) || !PQconsumeInput(conn))
        return false;
    for (PGnotify *notice; (notice = PQnotifies(conn)); PQfreemem(notice)) {
        int64_t form = 0;

        str_to_uint(str_of(notice->extra), INT64_MAX, &form);
        watch->hear(form, watch->context);
    }
    poll(&(struct pollfd){PQsocket(conn), POLLIN, 0}, 1, TICK_MILLISECONDS);
    return true;
}

static void *keep_listening(void *argument)
{
    struct watch *watch = argument;
    struct postgres *pg = watch->pg;

    do {
        watch->asked_at = clock_steady();
        if (postgres_connect(pg)) {
            postgres_is_silent = false;
            sql_count(&pg->txn, "LISTEN tako");
            watch->hear(0, watch->context);
            while (bell_wait(&watch->stop, 0) && listen_once(watch))
                ;
        }
        if (txn_has_failed(&pg->txn) && clock_steady() - watch->asked_at >= SILENCE_SECONDS * 1000L)
            postgres_is_silent = true;
        postgres_hang_up(pg);
        pg->txn.result = STORE_OK;
    } while (bell_wait(&watch->stop, TICK_MILLISECONDS));
    return NULL;
}

struct watch *watch_start(const struct store_options *options,
                          void (*hear)(int64_t form, void *context), void *context)
{
    struct watch *watch = xmalloc(sizeof *watch);

    *watch = (struct watch){postgres_of(postgres_backend.open_reader(options)), hear, context,
                            .stop = BELL_INIT};
    watch->pg->watcher = true;
    watch->pg->patience_seconds = SILENCE_SECONDS;
    watch->thread = thread_start("watch", keep_listening, watch);
    return watch;
}

void watch_stop(struct watch *watch)
{
    bell_close(&watch->stop);
    pthread_join(watch->thread, NULL);
    sql_disconnect(&watch->pg->txn);
    free(watch);
}
