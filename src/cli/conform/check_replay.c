/* Replay, and changes that meet. */
#include "cli/conform/subject.h"

enum {
    RACERS = 6,
};

static struct reply *change_twice(struct run *run, enum rule rule, struct call call)
{
    struct reply *first = ask(run, call);

    require(run, expect_ok(run, rule, first));
    expect_replayed(run, RULE_REPLAY_SAME, ask(run, call), first);
    succeed(run, rule, first);
    expect_replayed(run, RULE_REPLAY_SAME, ask(run, call), first);
    return first;
}

void check_replay(struct run *run)
{
    struct subject *subject = draft(run);
    struct reply *changes[ACTION_COUNT];
    int count = 0;

    changes[count++] = change_twice(run, RULE_CREATE, create_call(run, subject->create));
    adopt(run, subject, changes[0]);
    if (can_update(run))
        changes[count++] = change_twice(run, RULE_UPDATE, update_call(run, subject, 1, NULL));
    changes[count] = change_twice(run, RULE_DELETE, delete_call(run, subject->uid, count));
    for (int i = 0; i < count; i++)
        expect_replayed(run, RULE_REPLAY_LATE, ask(run, changes[i]->call), changes[i]);
}

/* The same value in other bytes: members backwards, more space, and numbers with an exponent. */
static void write_otherwise(struct buf *out, json_t *json)
{
    size_t start = out->len, i;
    const char *key;
    json_t *child;

    if (json_is_object(json)) {
        AUTO_BUF members = {0};

        json_object_foreach(json, key, child) {
            struct buf first = {0};

            json_write_string(&first, str_of(key));
            buf_puts(&first, " : ");
            write_otherwise(&first, child);
            buf_printf(&first, "%s%s", members.len ? ",\n" : "", buf_str(&members).ptr);
            buf_free(&members);
            members = first;
        }
        buf_printf(out, "{ %s }", buf_str(&members).ptr);
    } else if (json_array_size(json)) {
        json_array_foreach(json, i, child) {
            buf_puts(out, i ? " , " : "[ ");
            write_otherwise(out, child);
        }
        buf_puts(out, " ]");
    } else {
        json_write(out, json);
        if (json_is_number(json) && !strchr(out->ptr + start, 'e'))
            buf_puts(out, "e0");
    }
}

static void refuse_under_key(struct run *run, const struct reply *first, struct call call)
{
    require_remembered(run, first);
    call.key = first->call.key;
    refuse(run, RULE_KEY_CONFLICT, call, "409 idempotency_conflict");
}

void check_equality(struct run *run)
{
    struct subject *subject = draft(run);
    struct reply *created = ask(run, create_call(run, subject->create));
    struct call reworded = created->call;
    AUTO_BUF raw = {0};

    adopt(run, subject, succeed(run, RULE_CREATE, created));
    write_otherwise(&raw, subject->create);
    reworded.raw = text(run, "%s", raw.ptr);
    expect_replayed(run, RULE_REPLAY_EQUALITY, ask(run, reworded), created);

    refuse_under_key(run, created, create_call(run, variant(run, subject, NULL)));
    refuse_under_key(run, created, delete_call(run, subject->uid, 1));
    if (!can_update(run))
        return;

    struct reply *updated = ask(run, update_call(run, subject, 1, NULL));
    json_t *spec = spec_of(run, subject, "spec");

    succeed(run, RULE_UPDATE, updated);
    refuse_under_key(run, updated, update_call(run, subject, 2, NULL));
    if (!json_same(spec, json_object_get(updated->call.body, "spec")))
        refuse_under_key(run, updated, update_call(run, subject, 1, spec));
}

/* Connections are opened first, so that no handshake spreads the racers out. */
static void race(struct run *run, struct reply **replies, struct call call, bool one_key)
{
    struct call calls[RACERS];

    for (size_t i = 0; i < RACERS; i++)
        calls[i] = (struct call){.path = DISCOVERY_PATH, .credential = ""};
    ask_together(run, replies, calls, RACERS);
    for (size_t i = 0; i < RACERS; i++) {
        calls[i] = call;
        calls[i].key = one_key ? call.key : unique(run);
    }
    ask_together(run, replies, calls, RACERS);
}

static void race_copies(struct run *run, struct reply **replies, enum rule rule, struct call call)
{
    race(run, replies, call, true);
    require(run, expect_ok(run, RULE_RACE_COPIES, replies[0]));
    for (size_t i = 1; i < RACERS; i++)
        expect_replayed(run, RULE_RACE_COPIES, replies[i], replies[0]);
    succeed(run, rule, replies[0]);
}

void check_copies(struct run *run)
{
    struct subject *subject = draft(run);
    struct reply *replies[RACERS];
    int generation = 1;

    race_copies(run, replies, RULE_CREATE, create_call(run, subject->create));
    adopt(run, subject, replies[0]);
    if (can_update(run))
        race_copies(run, replies, RULE_UPDATE, update_call(run, subject, generation++, NULL));
    require(run, expect_fields(run, RULE_RACE_COPIES, read_resource(run, subject), "{si}",
                               "generation", generation));
    race_copies(run, replies, RULE_DELETE, delete_call(run, subject->uid, generation));
}

/* Requires one winner, and gives its finished Operation. */
static const struct reply *race_rivals(struct run *run, enum rule rule, struct call call,
                                       const char *problems)
{
    struct reply *replies[RACERS], *winner = NULL;

    race(run, replies, call, false);
    for (size_t i = 0; i < RACERS; i++) {
        if (!winner && is_accepted(replies[i]))
            winner = replies[i];
        else
            require(run, expect(run, rule, replies[i], is_problem(run, replies[i], problems),
                                text(run, "%s for all but one of %d", problems, RACERS)));
    }
    require(run, expect(run, rule, replies[0], winner, "one of them accepted"));
    return follow(run, winner ? winner : replies[0]);
}

void check_races(struct run *run)
{
    struct subject *subject = draft(run);

    /* The rivals share a spec too, which a Form may object to first. */
    adopt(run, subject,
          race_rivals(run, RULE_RACE_NAME, create_call(run, subject->create),
                      "409 name_conflict or 409 dependency_conflict or 422 invalid_spec"));
    race_rivals(run, RULE_RACE_UPDATE, update_call(run, subject, 1, NULL),
                "409 generation_conflict or 409 resource_busy");
    expect_fields(run, RULE_RACE_UPDATE, read_resource(run, subject), "{si}", "generation", 2);
}

/*
 * Sends `rival` during a change. What it meets counts only if the Operation is still unfinished
 * afterwards. False if it came too late, and another try might not.
 */
static bool meet(struct run *run, const struct reply *accepted, struct call rival, enum rule rule,
                 const char *problem, const char *phase)
{
    if (is_finished(accepted->json))
        return true;

    struct reply *resource = get(run, "/resources/%s", field(accepted, "resourceUid"));
    struct reply *reply = ask(run, rival);

    if (is_finished(read_operation(run, accepted)->json))
        return false;
    expect_fields(run, RULE_PHASE_UNFINISHED, resource, "{ss}", "phase", phase);
    expect_problem(run, rule, reply, problem);
    return true;
}

static bool meet_update(struct run *run)
{
    struct subject *subject = draft(run);
    struct reply *accepted =
        ask(run, first_call(run, subject, can_update(run) ? ACTION_UPDATE : ACTION_CREATE));

    require(run, expect_ok(run, can_update(run) ? RULE_UPDATE : RULE_CREATE, accepted));
    if (!can_update(run))
        adopt(run, subject, accepted);
    return meet(run, accepted, delete_call(run, subject->uid, can_update(run) ? 2 : 1),
                RULE_RESOURCE_BUSY, "409 resource_busy", "pending");
}

static bool meet_delete(struct run *run)
{
    struct subject *subject = draft(run);
    struct call rival = create_call(run, namesake(run, subject));
    struct reply *accepted = ask(run, first_call(run, subject, ACTION_DELETE));

    require(run, expect_ok(run, RULE_DELETE, accepted));
    return meet(run, accepted, rival, RULE_NAME_HELD, "409 name_conflict", "deleting");
}

void check_busy(struct run *run)
{
    /* The first may come too late by chance. */
    if (!meet_update(run))
        meet_update(run);
    if (!meet_delete(run))
        meet_delete(run);
    halt(run, SLOW_FIXTURE);
}
