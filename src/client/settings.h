/*
 * Where the CLI and the provider find their Host: the TAKO_* variables, and the saved logins,
 * which are {"current": NAME, "contexts": {NAME: {"host", "token"?, "ca"?, "space"?}}}.
 */
#pragma once

#include "client/client.h"

struct settings {
    const char *host, *token, *ca, *space;
};

/*
 * Fills the members that are NULL: from the context `name` alone, or without one from the
 * variables and then a context. They borrow from `saved`. Only `space` has a default.
 */
void settings_complete(struct settings *settings, const json_t *saved, const char *name);

/* Appends a token without the BOM and the white space around it. */
void token_put(struct buf *out, const char *text);

/* Under XDG_CONFIG_HOME, and for what is remembered between runs under XDG_STATE_HOME. To free. */
char *config_folder(struct error *error);
char *state_folder(const char *name, struct error *error);

/* Without a file, that is no contexts. */
json_t *contexts_load(struct error *error);

/*
 * The context `name`, or the current one. With `host`, only a context for that very origin will do,
 * so that a saved token never goes to another. NULL if there is none.
 */
json_t *context_choose(const json_t *saved, const char *name, const char *host);
