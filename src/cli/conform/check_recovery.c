/* Lost responses, and a restart of the Host. */
#include "cli/conform/subject.h"
#include "cli/shell.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RESTART_POLL_MS = 20
};

/* How far a change has come when the Host goes down. */
enum moment {
    FINISHED,
    ACCEPTED,
    UNANSWERED,
    MOMENT_COUNT
};

struct trial {
    struct subject *subject;
    enum action action;
    struct call call;
    struct reply *first; /* without a status if we hung up */
};

static enum rule rule_for(enum action action)
{
    return action == ACTION_CREATE   ? RULE_CREATE
           : action == ACTION_UPDATE ? RULE_UPDATE
                                     : RULE_DELETE;
}

static struct trial prepare(struct run *run, enum action action)
{
    struct subject *subject = draft(run);

    if (action == ACTION_UPDATE && !can_update(run))
        action = ACTION_DELETE;
    return (struct trial){subject, action, .call = first_call(run, subject, action)};
}

static void begin(struct run *run, struct trial *trial, enum moment moment)
{
    struct call call = trial->call;

    call.hang_up = moment == UNANSWERED;
    trial->first = ask(run, call);
    if (moment == FINISHED)
        succeed(run, rule_for(trial->action), trial->first);
    if (moment == ACCEPTED)
        require(run, expect_ok(run, rule_for(trial->action), trial->first));
}

/* Whether or not the first request arrived, the change has now been accepted exactly once. */
static void expect_once(struct run *run, enum rule rule, const struct trial *trial)
{
    int generation = trial->action == ACTION_CREATE ? 1 : 2;

    require_remembered(run, trial->first);

    struct reply *replay = ask(run, trial->call);
    if (trial->first->status)
        expect_replayed(run, rule, replay, trial->first);
    require(run, expect_fields(run, rule, replay, "{ss si}", "action", action_names[trial->action],
                               "generation", generation));

    /* A Host may fail what was cut short, as long as it says so. */
    const struct reply *end = follow(run, replay);
    if (trial->action == ACTION_DELETE && streq(field(end, "status"), "succeeded"))
        return;
    expect_fields(run, rule, get(run, "/resources/%s", field(end, "resourceUid")), "{si ss}",
                  "generation", generation, "lastOperation", field(end, "id"));
    expect_listed(run, rule, trial->subject->name, 1);
}

void check_loss(struct run *run)
{
    for (enum action action = 0; action < ACTION_COUNT; action++) {
        struct trial trial = prepare(run, action);

        begin(run, &trial, UNANSWERED);
        expect_once(run, RULE_LOST_RESPONSE, &trial);
    }
}

static bool is_up(struct run *run)
{
    CLEANUP(tako_response_free_pointer) tako_response *response = NULL;
    tako_request request = {TAKO_INIT, .target = DISCOVERY_PATH, .anonymous = true};

    return tako_request_run(&response, run->main.client, &request, NULL) == 0 &&
           response->status == 200;
}

static void restart(struct run *run, const char *command)
{
    int64_t deadline = clock_steady() + run->timeout_ms;
    int status = 0;
    pid_t pid = 0;

    if (run->halted)
        return;
    if ((status = shell_spawn(&pid, command, ".", true)))
        stop(run, "cannot run the restart command: %s", strerror(status));
    while (!run->halted && waitpid(pid, &status, WNOHANG) == 0)
        if (!pause_until(run, RESTART_POLL_MS, deadline))
            stop(run,
                 "the restart command has not ended; it must leave the Host in the background");
    if (status)
        stop(run, "the restart command failed with status %d",
             WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    while (!run->halted && !is_up(run))
        if (!pause_until(run, RESTART_POLL_MS, deadline))
            stop(run, "the Host has not come back; --timeout says how long to wait");
}

/* Nothing is replayed yet: the Host must carry on by itself. */
static void expect_kept(struct run *run, const struct trial *trial, enum moment moment)
{
    const char *id = field(trial->first, "id");

    require_remembered(run, trial->first);

    struct reply *operation = get(run, "/operations/%s", id);
    require(run, expect_fields(run, RULE_RESTART_KEEPS, operation, "{ss ss*}", "id", id, "status",
                               moment == FINISHED ? "succeeded" : NULL));

    const struct reply *end = follow(run, operation);
    struct reply *resource = get(run, "/resources/%s", field(end, "resourceUid"));
    enum rule rule = moment == FINISHED ? RULE_RESTART_KEEPS : RULE_RESTART_FINISHES;
    bool succeeded = streq(field(end, "status"), "succeeded");

    if (trial->action == ACTION_DELETE && succeeded)
        expect_problem(run, rule, resource, NOT_THERE);
    else
        expect_fields(run, rule, resource, "{ss ss ss sO*}", "name", trial->subject->name,
                      "lastOperation", id, "phase", succeeded ? "idle" : "error", "spec",
                      json_object_get(trial->call.body, "spec"));
}

void check_restart(struct run *run)
{
    const char *command = flag_value(run->session, "restart");
    struct trial trials[MOMENT_COUNT][ACTION_COUNT];

    if (!command)
        halt(run, "a command that restarts the Host: --restart");
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        for (enum action action = 0; action < ACTION_COUNT; action++)
            trials[moment][action] = prepare(run, action);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        for (enum action action = 0; action < ACTION_COUNT; action++)
            begin(run, &trials[moment][action], moment);

    restart(run, command);

    for (enum moment moment = 0; moment < UNANSWERED; moment++)
        for (enum action action = 0; action < ACTION_COUNT; action++)
            expect_kept(run, &trials[moment][action], moment);
    for (enum moment moment = 0; moment < MOMENT_COUNT; moment++)
        for (enum action action = 0; action < ACTION_COUNT; action++)
            expect_once(run, RULE_RESTART_REPLAYS, &trials[moment][action]);
}
