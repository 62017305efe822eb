/* One fiber takes what is due, in a write, and sleeps until the earliest of the rest. */
#include "apps/duties.h"

#include "apps/duty_round.h"
#include "apps/nodes/nodes.h"
#include "store/timers.h"

#include <sys/param.h>

enum {
    STORE_PAUSE_MILLISECONDS = 250,
    FIRST_PAUSE_MILLISECONDS = 1000,
    LONGEST_PAUSE_MILLISECONDS = 3600000,
    LONGEST_SLEEP_MILLISECONDS = 60000 /* in case the clock is set */
};

static struct {
    struct fiber *fiber;
    LIST_HEAD(, duty) running;
    struct waiters ended;
    bool woken, sweeps, crowded;
} taker;

/* For the writer's thread: the taker will have another round by then. */
static int64_t planned;

static void wake(void *sweeps)
{
    taker.woken = true;
    taker.sweeps |= sweeps != NULL;
    fiber_wake(taker.fiber);
}

/* The round is a later write than this one, so it sees what this has stored. */
static void plan_round(int64_t time)
{
    if (time && time < planned) {
        planned = time;
        loop_post(wake, NULL);
    }
}

static void save(struct txn *txn, struct timer_row *row)
{
    if (!row->owed)
        row->wake = row->next;
    store_put_timer(txn, row);
    plan_round(row->wake);
}

static struct timer_row load(struct txn *txn, const struct duty_kind *kind, const char *owner,
                             struct str name)
{
    struct timer_row row = {kind->name, owner, .name = {name.len ? name.ptr : "", name.len}};

    store_get_timer(txn, &row);
    return row;
}

void duty_set(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name,
              int64_t next)
{
    struct timer_row row = load(txn, kind, owner, name);

    if (row.next == next)
        return;
    row.next = next;
    save(txn, &row);
}

void duty_advance(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name,
                  int64_t next)
{
    struct timer_row row = load(txn, kind, owner, name);

    if (row.next && row.next <= next)
        return;
    row.next = next;
    save(txn, &row);
}

void duties_hasten(struct txn *txn, const struct duty_kind *kind, const char *owner)
{
    int64_t now = clock_now();

    store_hasten_timers(txn, kind->name, owner, now);
    plan_round(now);
}

int64_t duty_next(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name)
{
    return load(txn, kind, owner, name).next;
}

static bool load_own(struct txn *txn, const struct duty *duty, struct timer_row *row)
{
    *row = load(txn, duty->kind, duty->owner, duty->name);
    return row->node == apps.engine->node && row->claim == duty->claim;
}

bool duty_stands(struct txn *txn, const struct duty *duty)
{
    struct timer_row row;

    return load_own(txn, duty, &row);
}

void duty_end(struct txn *txn, const struct duty *duty)
{
    struct timer_row row;

    if (!load_own(txn, duty, &row))
        return;
    row.owed = row.node = row.claim = row.attempts = 0;
    save(txn, &row);
}

static void end(struct txn *txn, void *duty)
{
    duty_end(txn, duty);
}

void duty_finish(struct duty *duty)
{
    while (await_write(&duty->pool, end, duty) == STORE_UNAVAILABLE &&
           fiber_sleep(STORE_PAUSE_MILLISECONDS))
        ;
}

void duty_drop(struct txn *txn, const struct duty_kind *kind, const char *owner, struct str name)
{
    store_put_timer(
        txn, &(struct timer_row){kind->name, owner, .name = {name.len ? name.ptr : "", name.len}});
}

static void let_go(struct txn *txn, void *context)
{
    const struct duty *duty = context;
    struct timer_row row;

    if (!load_own(txn, duty, &row))
        return;

    /* By the row's count, which duties_hasten() may have lowered during the run. */
    int64_t pause = (int64_t)FIRST_PAUSE_MILLISECONDS << MIN(row.attempts - 1, 16);

    row.node = row.claim = 0;
    row.wake =
        duty->retry_at ? duty->retry_at : clock_now() + MIN(pause, LONGEST_PAUSE_MILLISECONDS);
    save(txn, &row);
}

static void finish(void *argument)
{
    struct duty *duty = argument;
    AUTO_POOL pool = {0};

    if (fiber_is_cancelled() && !duty->retry_at)
        duty->retry_at = clock_now();
    /* If the Host stops first, its duties are released when it is found gone. */
    while (await_write(&pool, let_go, duty) != STORE_OK && taker.fiber) {
        fiber_shield(true);
        fiber_sleep(STORE_PAUSE_MILLISECONDS);
    }
    LIST_REMOVE(duty, link);
    pool_free(&duty->pool);
    free(duty);
    waiters_wake_all(&taker.ended);
    if (taker.crowded)
        wake(NULL);
}

static void run(void *argument)
{
    struct duty *duty = argument;

    if (!fiber_is_cancelled())
        duty->kind->run(duty);
    finish(duty);
}

static void take_due(struct txn *txn, void *context)
{
    struct round *round = context;

    round_take(txn, round);
    planned = round->earliest;
}

/* Returns when the next is needed. */
static int64_t have_round(void)
{
    json_auto_t *counts = json_object(), *spaces = json_object();
    struct round round = {counts, spaces, .sweeps = taker.sweeps, .earliest = NEVER};
    AUTO_POOL pool = {0};
    struct duty *duty;

    taker.woken = taker.sweeps = false;
    taker.crowded = true; /* so that a run that ends meanwhile is not missed */
    LIST_FOREACH(duty, &taker.running, link)
        round_count(&round, duty);
    bool committed = await_write(&pool, take_due, &round) == STORE_OK;

    taker.crowded = round.crowded;
    while ((duty = LIST_FIRST(&round.taken))) {
        LIST_REMOVE(duty, link);
        LIST_INSERT_HEAD(&taker.running, duty, link);
        /* A commit that failed may have held, so those are let go. */
        duty->fiber = fiber_start(committed ? run : finish, duty);
    }
    if (committed)
        return round.earliest;
    taker.sweeps |= round.sweeps;
    fiber_sleep(STORE_PAUSE_MILLISECONDS);
    return 0;
}

static void take_duties(void *unused)
{
    (void)unused;
    while (!fiber_is_cancelled()) {
        int64_t next = have_round();

        while (!taker.woken && !fiber_is_cancelled() && next > clock_now())
            fiber_park(next == NEVER
                           ? NEVER
                           : clock_steady() + MIN(next - clock_now(), LONGEST_SLEEP_MILLISECONDS));
    }
}

/* NULL is every owner. Returns whether there was any. */
static bool cancel_runs(const char *owner)
{
    struct duty *duty;
    bool any = false;

    LIST_FOREACH(duty, &taker.running, link) {
        if (!owner || streq(duty->owner, owner)) {
            fiber_cancel(duty->fiber);
            any = true;
        }
    }
    return any;
}

static bool halt_runs(const char *owner)
{
    while (cancel_runs(owner))
        if (!waiters_wait(&taker.ended, NEVER))
            return false;
    return true;
}

static json_t *halt_here(const json_t *arguments)
{
    return json_boolean(halt_runs(json_get_text(arguments, "owner")));
}

const struct question halt_duties_question = {"halt-duties", halt_here};

bool duties_halt(const char *owner)
{
    return nodes_confirm(&halt_duties_question, json_pack("{ss}", "owner", owner));
}

void duties_hear(int64_t form)
{
    if (form == 0)
        loop_post(wake, &taker);
}

void duties_start(void)
{
    taker.sweeps = true;
    taker.fiber = fiber_fork(take_duties, NULL);
}

void duties_stop(void)
{
    fiber_cancel(taker.fiber);
    fiber_join(TAKE(taker.fiber));
    halt_runs(NULL);
}
