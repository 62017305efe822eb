/*
 * A command is declared once, as data. Parsing, help, suggestions, completion and the manual pages
 * all read that declaration. To add one, define it and give it a line in commands.c.
 */
#pragma once

#include "base/json.h"

struct session;

struct flag {
    const char *name;  /* without its dashes; NULL ends a list */
    char letter;       /* 0 for none */
    const char *value; /* NULL for a switch. FILE, PATH and DIR complete as such, "a|b" as those */
    const char *help;
    bool repeats;
};

struct example {
    const char *what; /* NULL ends a list */
    const char *line;
};

struct command {
    const char *name;        /* one or more words */
    const char *arguments;   /* "FORM [NAME]" or "NAME...", which is also what is enforced */
    const char *summary;     /* one line, without a full stop */
    const char *description; /* paragraphs with a blank line between; they are wrapped for you */
    const struct flag *flags;
    const struct example *examples;
    /* Returns the exit status, or -1 with the session's error set. */
    int (*run)(struct session *session);
};

#define FLAGS(...) ((const struct flag[]){__VA_ARGS__, {0}})
#define EXAMPLES(...) ((const struct example[]){__VA_ARGS__, {0}})

#define FLAG_TIMEOUT                                                                               \
    {                                                                                              \
        "timeout", 0, "DURATION", "stop waiting or retrying after this long: 90s, 5m", false       \
    }

/* A row of the table has either a heading or a command, and the last has neither. */
struct row {
    const char *heading;
    const struct command *command;
};

extern const struct row command_table[];
extern const struct flag global_flags[];

/* The next command from `*row` on, or NULL: for (row = command_table; (c = command_next(&row));) */
const struct command *command_next(const struct row **row);

/* What follows the words `group` in the command's name ("" for all of it), or NULL. */
const char *command_under(const struct command *command, const char *group);

/* The flag that "--name", "--name=..." or "-x..." stands for; `command` may be NULL. */
const struct flag *flag_find(const struct command *command, const char *word);

/* The value in "--name=value" or "-xvalue", or NULL. */
const char *flag_attached_value(const char *word);

/* New objects whose keys are the words that may follow `group`, or the "--names" of the flags. */
json_t *command_words(const char *group);
json_t *flag_names(const struct command *command);

/* "tako get NAME [flags]" and "-s, --space SPACE", for the caller to free. */
char *command_usage(const struct command *command);
char *flag_usage(const struct flag *flag);

/* Fills the session's command, flags and arguments. Without a command, `group` has the words. */
int arguments_parse(struct session *session, struct buf *group, char **words);

/* help.c: for one command, or for all under `group`. */
void help_command(const struct command *command);
void help_group(const char *group);
