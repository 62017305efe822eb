/* The journal, for people. */
#include "cli/input.h"
#include "cli/output.h"
#include "cli/recovery.h"
#include "client/settings.h"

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

static void print_intents(const struct session *session, const json_t *rows, bool ran)
{
    print_rows(session, rows,
               ran ? "SENT,ACTION,SPACE,NAME,STATUS,ERROR" : "SENT,ACTION,SPACE,NAME,STATUS,BY",
               (const char *[]){"/firstSent", "/action", "/space", "/name", "/status",
                                ran ? "/error" : "/principal"},
               "Nothing is left from earlier runs.");
}

struct listing {
    json_t *rows, *keys;
};

static bool list_intent(const tako_intent *intent, const char *principal, void *payload)
{
    const struct listing *listing = payload;
    const char *status = intent->ended ? "ended" : "accepted";
    json_t *row =
        row_of(intent, intent->operation_id ? status : "uncertain", intent->operation_id, NULL);

    json_object_set_new(row, "principal", json_string(principal));
    json_array_append_new(listing->rows, row);
    json_object_set(listing->keys, intent->change.key, json_null());
    return false;
}

/* Another run may have left more while the user was deciding. */
static bool was_listed(const tako_intent *intent, const char *principal, void *keys)
{
    (void)principal;
    return json_object_get(keys, intent->change.key);
}

static int browse(struct session *session)
{
    AUTO_FREE char *folder = state_folder("journal", &session->error);
    json_auto_t *rows = json_array(), *keys = json_object();

    if (!folder || session_connect(session) < 0)
        return -1;
    if (tako_journal_browse(session->client, folder, list_intent, &(struct listing){rows, keys},
                            &session->api) < 0)
        return api_failed(session);
    print_intents(session, rows, false);
    if (!flag_given(session, "forget") || json_array_size(rows) == 0)
        return 0;
    if (confirm(session, "Forget these %zu? Whatever the Host has accepted still goes on.",
                json_array_size(rows)) < 0)
        return -1;
    if (tako_journal_browse(session->client, folder, was_listed, keys, &session->api) < 0)
        return api_failed(session);
    return 0;
}

static int run_resume(struct session *session)
{
    json_auto_t *rows = json_array();
    struct tally tally = {.rows = rows};
    struct recovery recovery = {
        .is_mine = any_intent, .done = count_outcome, .payload = &tally, .wait = true};

    if (flag_given(session, "list") || flag_given(session, "forget"))
        return browse(session);
    if (flag_duration(&recovery.timeout_ms, session, "timeout") < 0 ||
        session_recover(session, &recovery) < 0)
        return -1;
    print_intents(session, rows, true);
    if (tako_journal_foreign(session->client))
        note(STYLE_YELLOW,
             "%zu more cannot be replayed: they were made under another credential, or before the "
             "Host was restored or replaced. `tako resume --list` shows them.",
             tako_journal_foreign(session->client));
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
    .flags = FLAGS({"list", 0, NULL, "only show them, whoever made them", false},
                   {"forget", 0, NULL, "drop them from the journal, and send nothing", false},
                   FLAG_TIMEOUT),
    .examples = EXAMPLES({"After a crash or a lost connection", "tako resume"},
                         {"Look first", "tako resume --list"}),
    .run = run_resume,
};
