/* One run of a command: its arguments, its Host, and how it failed. */
#pragma once

#include "cli/command.h"
#include "client/forms.h"
#include "client/settings.h"

enum exit_status {
    EXIT_UNFINISHED = 3, /* a change may have been accepted, or is still under way */
    EXIT_INTERRUPTED = 130,
};

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_YAML
};

struct session {
    const struct command *command;
    char **args; /* NULL ends them */
    size_t arg_count;
    json_t *flags; /* by name, the values of each flag that was given */
    enum format format;

    /* Set by session_connect(). */
    tako_client *client;
    const char *space;
    tako_client_options options; /* what `client` was made from, for making another */

    struct error error; /* printed if the command returns -1 */
    struct error hint;  /* what to do next; printed after it */
    tako_error api;     /* for libtako to fill; see api_failed() */
    int failure_status; /* the exit status for -1 */

    struct pool strings;
    struct buf token;
    json_t *descriptors; /* once descriptors_fetch() has them */
    bool journal_open;
};

bool flag_given(const struct session *session, const char *name);
/* The value, or NULL. */
const char *flag_value(const struct session *session, const char *name);
/* All values of a flag that repeats, as an array of strings; NULL for none. */
const json_t *flag_values(const struct session *session, const char *name);
/* In milliseconds, from "500ms", "90s", "5m" or "2h". `out` stays as it is without the flag. */
int flag_duration(int64_t *out, struct session *session, const char *name);
/* The same for a whole number. */
int flag_count(int64_t *out, struct session *session, const char *name);

/* Sets the hint and returns -1, for after error_set(&session->error, ...). */
int hint(struct session *session, const char *format, ...) PRINTF(2, 3);
/* Makes `session->api` the error, with a hint and an exit status that fit it. Returns -1. */
int api_failed(struct session *session);
/* 1, or EXIT_UNFINISHED. */
int exit_status_for(tako_code code);
/* Prints the error and the hint, and clears them. */
void session_report(struct session *session);

/* For a string that the Host should have sent. */
static inline const char *text_or_empty(const json_t *document, const char *pointer)
{
    return tako_json_text(document, pointer) ?: "";
}

/* A copy that lives as long as the session. */
const char *session_keep(struct session *session, const char *text);

/*
 * Makes the client, from --context, or else TAKO_* before the current context. It sends nothing.
 * From then on SIGINT and SIGTERM cancel the client, and a second one ends the process.
 */
int session_connect(struct session *session);
/* The same from `session->options`, for a command that fills them itself. */
int session_open(struct session *session);
/* For a command that waits before it connects. */
void session_catch_signals(void);
bool session_interrupted(void);

void session_end(struct session *session);
