/* The journal, for people. */
#include "cli/output.h"
#include "cli/recovery.h"

struct tally {
    json_t *rows;
    int status;
};

static json_t *row_of(const tako_intent *intent, const char *status, const char *operation,
                      const char *error)
{
    const tako_change *change = &intent->change;
    AUTO_BUF time = {0};

    clock_format(&time, change->first_sent);

    json_t *row =
        json_pack("{ss ss ss* ss* ss* ss ss*}", "firstSent", time.ptr, "action",
                  action_names[change->action], "space", change->space, "name", change->name, "uid",
                  change->uid, "status", status, "operation", operation);
    /* A message may have been cut in the middle of a character. */
    if (error)
        json_object_set_new(row, "error", json_stringn(error, utf8_valid_length(str_of(error))));
    return row;
}

static bool any_intent(__attribute__((unused)) const tako_intent *intent,
                       __attribute__((unused)) void *payload)
{
    return true;
}

static void count_outcome(const tako_intent *intent, const tako_operation *operation,
                          const tako_error *error, void *payload)
{
    const char *status = operation ? json_get_text(operation->json, "status") : NULL;
    struct tally *tally = payload;

    if (!status)
        status = error && error->code == TAKO_EREFUSED ? "refused" : "uncertain";
    if (error && exit_status_for(error->code) > tally->status)
        tally->status = exit_status_for(error->code);
    json_array_append_new(tally->rows, row_of(intent, status, operation ? operation->id : NULL,
                                              error ? error->message : NULL));
}

static void list_intents(json_t *rows, tako_client *client)
{
    for (const tako_intent *intent = NULL; (intent = tako_journal_next(client, intent));) {
        const char *status = intent->ended ? "ended" : "accepted";

        json_array_append_new(rows, row_of(intent, intent->operation_id ? status : "uncertain",
                                           intent->operation_id, NULL));
    }
}

static int forget_intents(struct session *session, size_t count)
{
    if (confirm(session, "Forget these %zu? Whatever the Host has accepted still goes on.", count) <
        0)
        return -1;
    for (const tako_intent *intent = NULL; (intent = tako_journal_next(session->client, intent));)
        tako_journal_forget(session->client, intent->change.key);
    return 0;
}

static int run_resume(struct session *session)
{
    json_auto_t *rows = json_array();
    struct tally tally = {.rows = rows};
    struct recovery recovery = {
        .is_mine = any_intent, .done = count_outcome, .payload = &tally, .wait = true};
    bool forget = flag_given(session, "forget");

    if (flag_duration(&recovery.timeout_ms, session, "timeout") < 0 || session_journal(session) < 0)
        return -1;
    if (forget || flag_given(session, "list"))
        list_intents(rows, session->client);
    else if (session_recover(session, &recovery) < 0)
        return -1;
    print_rows(session, rows, "SENT,ACTION,SPACE,NAME,STATUS,ERROR",
               (const char *[]){"/firstSent", "/action", "/space", "/name", "/status", "/error"},
               "Nothing is left from earlier runs.");
    if (tako_journal_foreign(session->client))
        note(STYLE_YELLOW, "%zu more were made under another credential, and need that one.",
             tako_journal_foreign(session->client));
    if (forget && json_array_size(rows))
        return forget_intents(session, json_array_size(rows));
    return tally.status;
}

const struct command command_resume = {
    .name = "resume",
    .summary = "Finish the changes that interrupted runs left in the journal",
    .description =
        "Every change is written to a journal before it is sent. This replays the open "
        "ones for this Host under their original keys, so that none happens twice, and "
        "waits for them. Private inputs are read again from the variables and files that "
        "first gave them.\n\n"
        "Any command that makes a change also replays them first, but leaves alone those "
        "that need private inputs for another Resource.",
    .flags = FLAGS({"list", 0, NULL, "only show them", false},
                   {"forget", 0, NULL, "drop them from the journal, and send nothing", false},
                   FLAG_TIMEOUT),
    .examples = EXAMPLES({"After a crash or a lost connection", "tako resume"},
                         {"Look first", "tako resume --list"}),
    .run = run_resume,
};
