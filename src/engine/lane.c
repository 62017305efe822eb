#include "engine/lane.h"

#include "base/clock.h"
#include "base/thread.h"
#include "engine/dispatch.h"
#include "engine/observer.h"

#include <limits.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    STORE_PAUSE_MILLISECONDS = 250
};

struct slot {
    struct lane *lane;
    struct step *step;
    bool started;  /* it has a thread. With neither, the slot is free */
    bool in_doubt; /* its commit failed, and may have held: it makes no call, but lets go */
};

struct lane {
    struct lane *next;
    struct engine *engine;
    struct target *target;
    struct observer *observer;
    pthread_t thread;

    /* Where the round of Forms and Spaces has got to. For the writer's thread only. */
    const struct form *form;
    char space[sizeof V1_MARK + NAME_MAX_BYTES];

    pthread_mutex_t mutex; /* guards the rest */
    pthread_cond_t changed;
    bool woken, paused, cancelled;
    int64_t due; /* the clock_now() time of the next work that will wake nobody */
    int busy;    /* slots that are in use */
    struct slot slots[];
};

const struct form *lane_next_form(const struct lane *lane, const struct form *form)
{
    form = form ? form->next : lane->engine->forms;
    while (form && form->lane != lane)
        form = form->next;
    return form;
}

struct target *lane_target(const struct lane *lane)
{
    return lane->target;
}

static void notify(struct lane *lane, bool *flag)
{
    pthread_mutex_lock(&lane->mutex);
    if (!*flag)
        pthread_cond_broadcast(&lane->changed);
    *flag = true;
    pthread_mutex_unlock(&lane->mutex);
}

void lanes_wake(struct engine *engine, int64_t form_id)
{
    void (*listener)(int64_t) = engine->listener;

    if (listener)
        listener(form_id);
    for (const struct form *form = engine->forms; form; form = form->next)
        if (form->lane && (form_id == 0 || form->id == form_id))
            notify(form->lane, &form->lane->woken);
}

/* The head of the next queue, of which each Form has one a Space. False at the end of a round. */
static bool next_in_round(struct lane *lane, struct txn *txn, struct operation *op)
{
    while (!lane->form || !store_next_due(txn, lane->form->id, lane->space, op)) {
        lane->space[0] = '\0';
        lane->form = lane_next_form(lane, lane->form);
        if (!lane->form)
            return false;
    }
    snprintf(lane->space, sizeof lane->space, "%s", op->space);
    return true;
}

static int slots_held_by(struct lane *lane, const char *space)
{
    int count = 0;

    pthread_mutex_lock(&lane->mutex);
    for (int i = 0; i < lane->target->concurrency; i++)
        count += lane->slots[i].step && streq(lane->slots[i].step->space, space);
    pthread_mutex_unlock(&lane->mutex);
    return count;
}

/*
 * The next slot goes to the Space that holds fewest, and to those that hold none in turn. Returns
 * when the chosen Operation is due, which is in the future only if no other is due now.
 */
static int64_t choose(struct lane *lane, struct txn *txn, int64_t now, struct operation *chosen)
{
    int rounds = lane->form ? 2 : 1, fewest = INT_MAX;
    int64_t due = NEVER;

    for (struct operation op; rounds > 0 && fewest > 0;) {
        if (!next_in_round(lane, txn, &op)) {
            rounds--;
            continue;
        }
        int held = op.due <= now ? slots_held_by(lane, op.space) : INT_MAX;
        if (held < fewest) {
            fewest = held;
            *chosen = op;
        }
        due = MIN(due, op.due);
    }
    return due;
}

static void occupy_slot(struct lane *lane, struct step *step)
{
    struct slot *slot = lane->slots;

    pthread_mutex_lock(&lane->mutex);
    while (slot->step || slot->started)
        slot++;
    *slot = (struct slot){lane, .step = step};
    pthread_mutex_unlock(&lane->mutex);
}

struct taking {
    struct lane *lane;
    int room;
    int64_t due;
};

static void take_work(struct txn *txn, void *context)
{
    struct taking *taking = context;
    struct lane *lane = taking->lane;
    int64_t now = clock_now();
    struct operation op;

    for (int tries = taking->room; tries > 0; tries--) {
        taking->due = choose(lane, txn, now, &op);
        if (taking->due > now)
            return;

        struct step *step = step_begin(lane->engine, txn, &op);
        if (step)
            occupy_slot(lane, step);
    }
}

static bool is_cancelled(struct lane *lane)
{
    pthread_mutex_lock(&lane->mutex);
    bool cancelled = lane->cancelled;
    pthread_mutex_unlock(&lane->mutex);
    return cancelled;
}

/* Returns whether more work may be due. */
static bool put_in_slot(struct slot *slot, struct step *step)
{
    struct lane *lane = slot->lane;

    pthread_mutex_lock(&lane->mutex);
    slot->step = step;
    bool more = !lane->paused && (lane->woken || lane->due <= clock_now());
    pthread_mutex_unlock(&lane->mutex);
    return more;
}

struct handover {
    struct slot *slot;
    struct step *ended, *next;
};

/* The commit that records a call's outcome also begins the slot's next call. */
static void hand_over(struct txn *txn, void *context)
{
    struct handover *handover = context;
    struct lane *lane = handover->slot->lane;
    struct operation op;

    step_record_in(txn, handover->ended);

    int64_t now = clock_now();
    if (put_in_slot(handover->slot, NULL) && choose(lane, txn, now, &op) <= now)
        handover->next = step_begin(lane->engine, txn, &op);
    put_in_slot(handover->slot, handover->next);
}

static void make_call(struct slot *slot)
{
    if (slot->in_doubt) {
        usleep(STORE_PAUSE_MILLISECONDS * 1000);
        outcome_explain(&slot->step->outcome, VERDICT_UNKNOWN, "interrupted",
                        "the store failed as this Operation was being dispatched");
    } else {
        step_call(slot->step, slot->lane->target);
    }
}

/* Returns whether the slot has another step. */
static bool record_call(struct slot *slot)
{
    struct lane *lane = slot->lane;
    struct handover handover = {slot, .ended = slot->step};
    enum verdict verdict = slot->step->outcome.verdict;
    AUTO_POOL pool = {0};

    slot->in_doubt = store_write(lane->engine->store, &pool, hand_over, &handover) != STORE_OK;
    /* A known outcome is worth waiting for the disk. If the Host stops first, it reconciles. */
    for (bool lost = slot->in_doubt; lost && !is_cancelled(lane);) {
        usleep(STORE_PAUSE_MILLISECONDS * 1000);
        lost = step_record(handover.ended) != STORE_OK;
    }
    put_in_slot(slot, handover.next);
    step_free(handover.ended);
    if (verdict != VERDICT_SUCCEEDED && verdict != VERDICT_FAILED)
        notify(lane, &lane->woken);
    return handover.next;
}

static void *run_slot(void *argument)
{
    struct slot *slot = argument;
    struct lane *lane = slot->lane;

    do
        make_call(slot);
    while (record_call(slot));

    pthread_mutex_lock(&lane->mutex);
    slot->started = false;
    lane->busy--;
    pthread_cond_broadcast(&lane->changed);
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

/* With the mutex held, which it lets go of for the commit. */
static void fill_slots(struct lane *lane)
{
    struct taking taking = {lane, lane->target->concurrency - lane->busy, NEVER};
    AUTO_POOL pool = {0};

    lane->woken = false;
    lane->busy++; /* so that a drain waits for what this commit starts */
    pthread_mutex_unlock(&lane->mutex);
    bool committed = store_write(lane->engine->store, &pool, take_work, &taking) == STORE_OK;
    pthread_mutex_lock(&lane->mutex);
    lane->busy--;
    lane->due = committed ? taking.due : clock_now() + STORE_PAUSE_MILLISECONDS;

    for (struct slot *slot = lane->slots; slot < lane->slots + lane->target->concurrency; slot++) {
        if (slot->started || !slot->step)
            continue;
        slot->started = true;
        lane->busy++;
        slot->in_doubt = !committed;
        pthread_detach(thread_start("call", run_slot, slot));
    }
    pthread_cond_broadcast(&lane->changed);
}

static void *run_lane(void *argument)
{
    struct lane *lane = argument;

    pthread_mutex_lock(&lane->mutex);
    while (!lane->paused) {
        bool full = lane->busy == lane->target->concurrency;
        int64_t wait = lane->woken ? 0 : lane->due - clock_now();

        if (!full && wait <= 0)
            fill_slots(lane);
        else
            clock_wait(&lane->changed, &lane->mutex,
                       full || lane->due == NEVER ? NEVER : clock_steady() + wait);
    }
    pthread_mutex_unlock(&lane->mutex);
    return NULL;
}

struct lane *lane_open(struct engine *engine, struct target *target)
{
    struct lane *lane =
        xcalloc(1, sizeof *lane + (size_t)target->concurrency * sizeof(struct slot));

    lane->engine = engine;
    lane->target = target;
    lane->due = NEVER;
    pthread_mutex_init(&lane->mutex, NULL);
    pthread_cond_init(&lane->changed, NULL);
    lane->thread = thread_start("lane", run_lane, lane);
    lane->observer = observer_start(engine, lane, target);
    lane->next = engine->lanes;
    engine->lanes = lane;
    return lane;
}

void engine_pause(struct engine *engine)
{
    for (struct lane *lane = engine->lanes; lane; lane = lane->next)
        notify(lane, &lane->paused);
}

static void await_idle(struct lane *lane, int64_t deadline)
{
    pthread_mutex_lock(&lane->mutex);
    while (lane->busy > 0 && clock_wait(&lane->changed, &lane->mutex, deadline))
        ;
    pthread_mutex_unlock(&lane->mutex);
}

void engine_drain(struct engine *engine, int64_t deadline)
{
    for (struct lane *lane = engine->lanes; lane; lane = lane->next)
        await_idle(lane, deadline);
}

void engine_cancel(struct engine *engine)
{
    engine_pause(engine);
    for (struct lane *lane = engine->lanes; lane; lane = lane->next) {
        notify(lane, &lane->cancelled);
        if (lane->target->cancel)
            lane->target->cancel(lane->target);
    }
}

void engine_halt(struct engine *engine)
{
    engine_cancel(engine);
    for (struct lane *lane = engine->lanes; lane; lane = lane->next) {
        if (!lane->observer)
            continue;
        pthread_join(lane->thread, NULL);
        await_idle(lane, NEVER);
        observer_stop(TAKE(lane->observer));
    }
}

void lanes_close(struct engine *engine)
{
    engine_halt(engine);
    for (struct lane *lane = engine->lanes, *next; lane; lane = next) {
        next = lane->next;
        lane->target->free(lane->target);
        free(lane);
    }
}
