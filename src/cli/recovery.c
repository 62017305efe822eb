#include "cli/recovery.h"

#include "cli/output.h"
#include "cli/private.h"

#include <signal.h>

struct resumed {
    const struct recovery *recovery;
    const tako_intent *intent;
    bool mine, was_accepted;
};

int session_journal(struct session *session)
{
    if (session->journal_open)
        return 0;

    AUTO_FREE char *folder = state_folder("journal", &session->error);
    if (!folder || session_connect(session) < 0)
        return -1;
    if (tako_journal_open(session->client, folder, &session->api) < 0)
        return api_failed(session);
    session->journal_open = true;
    return 0;
}

void intent_report(const tako_intent *intent, const char *outcome)
{
    const tako_change *change = &intent->change;
    bool named = change->space && change->name;

    note(STYLE_YELLOW, "An earlier run's %s of %s%s%s: %s", action_names[change->action],
         named ? change->space : "", named ? "/" : "", named ? change->name : change->uid, outcome);
}

static void on_done(const tako_operation *operation, const tako_error *error, void *payload)
{
    AUTO_FREE struct resumed *resumed = payload;
    const struct recovery *recovery = resumed->recovery;

    if (resumed->mine && recovery->done)
        recovery->done(resumed->intent, operation, error, recovery->payload);
    else if (error)
        intent_report(resumed->intent, error->message);
    else if (!resumed->was_accepted)
        intent_report(resumed->intent, op_status_names[operation->status]);
}

static void resume(tako_client *client, const struct recovery *recovery, const tako_intent *intent)
{
    struct resumed *resumed = xmalloc(sizeof *resumed);
    const json_t *sources = json_object_get(intent->change.note, "privateInputs");
    struct error unread = {"`tako resume` reads them again"};
    tako_error error;

    *resumed = (struct resumed){
        .recovery = recovery,
        .intent = intent,
        .mine = recovery->is_mine && recovery->is_mine(intent, recovery->payload),
        .was_accepted = intent->operation_id != NULL,
    };

    json_auto_t *inputs = resumed->mine && sources ? private_inputs_read(sources, &unread) : NULL;
    tako_watch watch = {TAKO_INIT, .no_wait = !recovery->wait, .timeout_ms = recovery->timeout_ms,
                        .done = on_done, .payload = resumed};

    if (tako_journal_resume(client, intent, inputs, &watch, &error) == 0)
        return;
    if (error.code == TAKO_EINPUT)
        fail(&error, TAKO_EINPUT, "%s; %s", error.message, unread.message);
    on_done(NULL, &error, resumed);
}

int session_recover(struct session *session, const struct recovery *recovery)
{
    const struct recovery quietly = {0};

    if (session_journal(session) < 0)
        return -1;
    signal(SIGPIPE, SIG_IGN); /* a reader that leaves, as `head` does, must not cut changes short */
    for (const tako_intent *intent = NULL; (intent = tako_journal_next(session->client, intent));)
        if (!intent->ended)
            resume(session->client, recovery ? recovery : &quietly, intent);
    tako_client_run(session->client);
    return session_interrupted() ? error_set(&session->error, "interrupted") : 0;
}
