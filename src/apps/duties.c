/* One fiber takes what is due, in a write, and sleeps until the earliest of the rest. */
#include "apps/duties.h"

#include "apps/nodes/nodes.h"
#include "apps/workflows/workflows.h"
#include "base/id.h"
#include "store/records.h"
#include "store/timers.h"

#include <stdio.h>
#include <sys/param.h>

extern const struct duty_kind begun_alarm_duty;
extern const struct duty_kind cron_run_duty;
extern const struct duty_kind next_alarm_duty;
extern const struct duty_kind renewal_duty;
extern const struct duty_kind retention_duty;
extern const struct duty_kind schedule_duty;
extern const struct duty_kind slot_duty;

static const struct duty_kind *const kinds[] = {
    &begun_alarm_duty, &cron_run_duty, &next_alarm_duty, &renewal_duty,
    &retention_duty,   &schedule_duty, &slot_duty,       &workflow_duty,
};

enum {
    PAGE = 64,
    STORE_PAUSE_MILLISECONDS = 250,
    FIRST_PAUSE_MILLISECONDS = 1000,
    LONGEST_PAUSE_MILLISECONDS = 3600000,
    LONGEST_SLEEP_MILLISECONDS = 60000 /* in case the clock is set */
};

/* One round of taking. The loop fills it in, the writer works on it, and the loop starts runs. */
struct round {
    json_t *counts; /* of runs, under each kind's name, each owner's UID and each share_key() */
    json_t *spaces; /* of the owners that it has met */
    LIST_HEAD(, duty) taken;
    bool sweeps, crowded;
    int64_t now, earliest;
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

/* The round is a later write than this one, so it sees the row. */
static void save(struct txn *txn, struct timer_row *row)
{
    if (!row->owed)
        row->wake = row->next;
    store_put_timer(txn, row);
    if (row->wake && row->wake < planned) {
        planned = row->wake;
        loop_post(wake, NULL);
    }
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
    int64_t pause = (int64_t)FIRST_PAUSE_MILLISECONDS << MIN(duty->attempts - 1, 16);
    struct timer_row row;

    if (!load_own(txn, duty, &row))
        return;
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

static size_t count_of(const struct round *round, const char *key)
{
    return (size_t)json_integer_value(json_object_get(round->counts, key));
}

static char *share_key(const struct duty_kind *kind, const char *space)
{
    return xasprintf("%s/%s", kind->name, space);
}

static void count_in(struct round *round, const struct duty *duty)
{
    AUTO_FREE char *share = share_key(duty->kind, duty->space);
    const char *keys[] = {duty->kind->name, duty->owner, share};

    for (size_t i = 0; i < COUNT(keys); i++)
        json_object_set_new(round->counts, keys[i],
                            json_integer((json_int_t)count_of(round, keys[i]) + 1));
    if (!json_object_get(round->spaces, duty->owner))
        json_object_set_new(round->spaces, duty->owner, json_string(duty->space));
}

static const char *space_of(struct txn *txn, struct round *round, const char *owner)
{
    struct resource resource;

    if (!json_object_get(round->spaces, owner))
        json_object_set_new(
            round->spaces, owner,
            json_string(store_get_resource(txn, owner, &resource) ? resource.space : ""));
    return json_get_text(round->spaces, owner);
}

static void take(struct txn *txn, struct round *round, const struct duty_kind *kind,
                 struct timer_row *row)
{
    struct duty *duty = xcalloc(1, sizeof *duty);

    if (!row->owed) {
        row->owed = row->next;
        row->next = 0;
    }
    row->wake = 0;
    row->node = apps.engine->node;
    duty->claim = row->claim = ++apps.engine->claims;
    duty->attempts = ++row->attempts;
    store_put_timer(txn, row);

    duty->kind = kind;
    duty->owner = pool_text(&duty->pool, row->owner);
    duty->space = pool_text(&duty->pool, space_of(txn, round, row->owner));
    duty->name = (struct str){pool_copy(&duty->pool, row->name.ptr, row->name.len), row->name.len};
    duty->due = row->owed;
    LIST_INSERT_HEAD(&round->taken, duty, link);
    count_in(round, duty);
}

static size_t room_for(const struct round *round, const char *key, unsigned limit)
{
    return limit - MIN(count_of(round, key), limit);
}

/*
 * Runs may be long, so fairness must leave room in advance. The last quarter is for Spaces that
 * have no run, and a Space stops at twice what is left of the rest: one alone gets half of all.
 */
static bool has_share(struct txn *txn, struct round *round, const struct duty_kind *kind,
                      const char *owner)
{
    AUTO_FREE char *share = share_key(kind, space_of(txn, round, owner));
    size_t held = count_of(round, share);

    return held == 0 || held < 2 * room_for(round, kind->name, kind->at_once - kind->at_once / 4);
}

/* Takes the first of the kind, or of one owner's. False if it met an owner that has no room. */
static bool take_first(struct txn *txn, struct round *round, const struct duty_kind *kind,
                       const char *owner)
{
    struct timer_row rows[PAGE];
    size_t room = room_for(round, kind->name, kind->at_once);

    if (owner)
        room = MIN(room, room_for(round, owner, kind->at_once_per_owner));
    size_t count = store_first_timers(txn, kind->name, owner, MIN(room + 1, PAGE), rows);
    for (size_t i = 0; i < count; i++) {
        if (rows[i].wake > round->now || i == PAGE - 1) {
            round->earliest = MIN(round->earliest, rows[i].wake);
            break;
        }
        if (i == room || !room_for(round, rows[i].owner, kind->at_once_per_owner) ||
            !has_share(txn, round, kind, rows[i].owner)) {
            round->crowded = true;
            return i == room;
        }
        take(txn, round, kind, &rows[i]);
    }
    return true;
}

/* Begins after the owner that was last served in this way, so that each has its turn. */
static void take_by_owner(struct txn *txn, struct round *round, size_t index)
{
    static char last_served[COUNT(kinds)][ID_LENGTH + 1];
    const struct duty_kind *kind = kinds[index];
    AUTO_FREE char *first = xstrdup(last_served[index]);

    for (int lap = 0; lap < 2; lap++) {
        const char *owner = lap ? "" : first;

        while ((owner = store_next_timer_owner(txn, kind->name, owner)) &&
               (lap == 0 || strcmp(owner, first) <= 0)) {
            size_t before = count_of(round, kind->name);

            take_first(txn, round, kind, owner);
            if (count_of(round, kind->name) > before)
                snprintf(last_served[index], sizeof last_served[index], "%s", owner);
        }
    }
}

static void take_due(struct txn *txn, void *context)
{
    struct round *round = context;

    round->now = clock_now();
    if (round->sweeps)
        store_release_orphaned_timers(txn, apps.engine->node);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (!take_first(txn, round, kinds[i], NULL))
            take_by_owner(txn, round, i);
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
        count_in(&round, duty);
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
