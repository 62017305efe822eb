#include "cli/session.h"

#include "cli/contexts.h"
#include "cli/output.h"

#include <signal.h>
#include <stdarg.h>

static tako_client *volatile to_cancel;
static volatile sig_atomic_t interrupted;

int hint(struct session *session, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    error_vset(&session->hint, format, args);
    va_end(args);
    return -1;
}

static const char *advice_for(const tako_error *error)
{
    static const char *const by_problem[][2] = {
        {TAKO_UNTRUSTED, "give the Host's CA with `tako login ORIGIN --ca FILE`, or in TAKO_CA"},
        {"unauthenticated", "log in with `tako login ORIGIN --token-file FILE`, or set TAKO_TOKEN"},
        {"forbidden", "`tako whoami` shows your grants, and --space chooses another Space"},
        {"unsupported_form", "`tako forms` lists the Forms that this Host supports"},
        {"invalid_spec", "`tako explain FORM` shows the Form's fields"},
        {"name_conflict", "choose another name, or change that Resource with `tako update`"},
        {"generation_conflict", "someone else changed it meanwhile; look at it, and try again"},
        {"resource_busy", "`tako wait NAME` waits for the change that is under way"},
        {"offering_changed", "`tako offerings FORM` lists the present Offerings"},
    };

    if (error->code == TAKO_EUNCERTAIN || error->code == TAKO_EPENDING)
        return "nothing is lost: `tako resume` finishes what is open, and never does it twice";
    if (error->code == TAKO_EEXPIRED)
        return "see with `tako list` whether it took effect, before you make it again";
    if (error->code == TAKO_EINPUT)
        return "send the original values with `tako wait NAME --private-env INPUT=VARIABLE`";
    if (error->code == TAKO_EFAILED)
        return "the Resource is in `error`: `tako update` repairs it, and `tako delete` removes it";
    for (size_t i = 0; i < COUNT(by_problem); i++)
        if (streq(error->problem, by_problem[i][0]))
            return by_problem[i][1];
    if (after_prefix(error->message, "cannot read the CA file"))
        return "if it has moved, give it with `tako login ORIGIN --ca FILE`, or in TAKO_CA";
    return after_prefix(error->message, "cannot reach")
               ? "is the Host running? `tako context list` shows the saved ones"
               : "";
}

int exit_status_for(tako_code code)
{
    return code <= TAKO_EUNCERTAIN && code != TAKO_EFAILED ? EXIT_UNFINISHED : EXIT_FAILURE;
}

int api_failed(struct session *session)
{
    session->failure_status = exit_status_for(session->api.code);
    error_set(&session->error, "%s", session->api.message);
    return hint(session, "%s", advice_for(&session->api));
}

void session_report(struct session *session)
{
    if (*session->error.message)
        note_labelled(STYLE_RED, "error", session->error.message);
    if (*session->hint.message)
        note_labelled(STYLE_DIM, "hint", session->hint.message);
    *session->error.message = *session->hint.message = '\0';
}

const char *session_keep(struct session *session, const char *text)
{
    return pool_text(&session->strings, text);
}

static void on_signal(__attribute__((unused)) int number)
{
    interrupted = true;
    if (to_cancel)
        tako_client_cancel(to_cancel);
}

bool session_interrupted(void)
{
    return interrupted;
}

void session_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

int session_open(struct session *session)
{
    if (flag_duration(&session->options.retry_ms, session, "timeout") < 0)
        return -1;
    if (check_name("a Space", session->space, &session->api) < 0 ||
        tako_client_new(&session->client, &session->options, &session->api) < 0)
        return api_failed(session);
    to_cancel = session->client;
    session_catch_signals();
    return 0;
}

int session_connect(struct session *session)
{
    if (session->client)
        return 0;

    json_auto_t *saved = contexts_load(&session->error);
    const char *name = flag_value(session, "context");

    if (!saved || (name && !context_named(session, saved, name)))
        return -1;

    struct settings settings = {.space = flag_value(session, "space")};

    settings_complete(&settings, saved, name);
    if (settings.token)
        token_put(&session->token, settings.token);
    session->options = (tako_client_options){
        TAKO_INIT,
        .host = session_keep(session, settings.host),
        .ca_file = session_keep(session, settings.ca),
        .token = session->token.ptr,
        .timeout_ms = session->options.timeout_ms,
    };
    if (!session->options.host) {
        error_set(&session->error, "no Host is chosen");
        return hint(session, "run the `tako login` line that takod printed, or set TAKO_HOST");
    }
    session->space = session_keep(session, settings.space);
    return session_open(session);
}

void session_end(struct session *session)
{
    to_cancel = NULL;
    tako_client_free(session->client);
    json_decref(session->flags);
    json_decref(session->descriptors);
    buf_free(&session->token);
    pool_free(&session->strings);
    free(session->args);
}
