#include "apps/duty_round.h"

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
extern const struct duty_kind workflow_duty;

static const struct duty_kind *const kinds[] = {
    &begun_alarm_duty, &cron_run_duty, &next_alarm_duty, &renewal_duty,
    &retention_duty,   &schedule_duty, &slot_duty,       &workflow_duty,
};

enum {
    PAGE = 64
};

static size_t count_of(const struct round *round, const char *key)
{
    return (size_t)json_integer_value(json_object_get(round->counts, key));
}

static char *share_key(const struct duty_kind *kind, const char *space)
{
    return xasprintf("%s/%s", kind->name, space);
}

void round_count(struct round *round, const struct duty *duty)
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
    round_count(round, duty);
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

void round_take(struct txn *txn, struct round *round)
{
    round->now = clock_now();
    if (round->sweeps)
        store_release_orphaned_timers(txn, apps.engine->node);
    for (size_t i = 0; i < COUNT(kinds); i++)
        if (!take_first(txn, round, kinds[i], NULL))
            take_by_owner(txn, round, i);
}
