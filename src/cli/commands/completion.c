/* Shell completion. The scripts only ask `tako complete`, so they never go out of date. */
#include "base/embedded.h"
#include "cli/catalog.h"
#include "cli/lookup.h"
#include "cli/output.h"

#include <unistd.h>

/* The shell puts a choice on the command line as it is, and some come from the Host. */
#define NEEDS_NO_QUOTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._:-"

enum {
    PATIENCE_SECONDS = 2
};

extern const struct embedded completion_scripts[];

static int run_completion(struct session *session)
{
    AUTO_FREE char *path = xasprintf("packaging/completion/tako.%s", session->args[0]);
    struct str script = embedded_find(completion_scripts, path);

    if (!script.ptr)
        return error_set(&session->error, "the shell must be bash, zsh or fish");
    print_text((struct str){script.ptr, script.len - 1});
    return 0;
}

const struct command command_completion = {
    .name = "completion",
    .arguments = "bash|zsh|fish",
    .summary = "Print a shell's completion script",
    .description =
        "It completes commands, flags, contexts, Spaces, Forms, and up to a page of names.",
    .examples =
        EXAMPLES({"In ~/.bashrc", "source <(tako completion bash)"},
                 {"For fish", "tako completion fish > ~/.config/fish/completions/tako.fish"}),
    .run = run_completion,
};

static void add_kinds(json_t *choices, struct session *session)
{
    json_auto_t *descriptors = NULL;
    const char *url;
    json_t *descriptor;

    descriptors_fetch(&descriptors, session);
    json_object_foreach(descriptors, url, descriptor)
        json_object_set(choices, json_get_text(descriptor, "kind"), json_null());
}

/* Adds what may stand for `placeholder`, as in a command's `arguments` or a flag's `value`. */
static void add_values(json_t *choices, struct session *line, struct str placeholder)
{
    AUTO_FREE char *word = xstrndup(placeholder.ptr, placeholder.len);

    if (strchr(word, '|')) {
        for (char *rest = word, *value; (value = strsep(&rest, "|"));)
            json_object_set(choices, value, json_null());
    } else if (streq(word, "CONTEXT")) {
        json_auto_t *saved = contexts_load(&line->error);

        json_object_update(choices, json_object_get(saved, "contexts"));
    } else if (streq(word, "FORM") && session_connect(line) == 0) {
        add_kinds(choices, line);
    } else if (streq(word, "SPACE") && session_connect(line) == 0) {
        json_object_update_new(choices, readable_spaces(line));
    } else if (streq(word, "NAME") && session_connect(line) == 0) {
        json_object_update_new(choices, some_names(line));
    }
}

static struct str placeholder_at(const struct command *command, size_t index)
{
    const char *word = command->arguments ? command->arguments : "";

    for (; index > 0 && strchr(word, ' '); index--)
        word = strchr(word, ' ') + 1;
    word += *word == '[';
    return (struct str){word, index == 0 || strstr(word, "...") ? strcspn(word, " .]") : 0};
}

static void add_choices(json_t *choices, char **words, const char *previous, const char *last)
{
    struct session line = {0};
    AUTO_BUF group = {0};

    arguments_parse(&line, &group, words); /* unfinished, so it may well complain */

    const struct flag *flag = flag_find(line.command, previous);
    if (flag && flag->value && !flag_attached_value(previous))
        add_values(choices, &line, str_of(flag->value));
    else if (*last == '-')
        json_object_update_new(choices, flag_names(line.command));
    else if (!line.command)
        json_object_update_new(choices, command_words(buf_str(&group).ptr));
    else
        add_values(choices, &line, placeholder_at(line.command, line.arg_count));
    session_end(&line);
}

/* bash splits a word at each colon, and most contexts have one. Returns how many words are left. */
static size_t rejoin_words(struct session *session)
{
    char **words = session->args;
    size_t count = 0;
    bool after_colon = false;

    for (size_t i = 0; i < session->arg_count; i++) {
        bool is_colon = streq(words[i], ":");

        if (count && (is_colon || after_colon)) {
            words[count - 1] = pool_printf(&session->strings, "%s%s", words[count - 1], words[i]);
        } else {
            words[count++] = words[i];
        }
        after_colon = is_colon;
    }
    return count;
}

static int run_complete(struct session *session)
{
    json_auto_t *choices = json_object();
    char **words = session->args;
    const char *piece = words[session->arg_count - 1];
    size_t count = rejoin_words(session) - 1;
    const char *last = TAKE(words[count]), *choice;
    size_t stays = strlen(last) - (streq(piece, ":") ? 0 : strlen(piece)); /* on the line */
    json_t *unused;

    alarm(PATIENCE_SECONDS); /* a Host that does not answer must not hang the shell */
    add_choices(choices, words + (count && streq(words[0], "help")), count ? words[count - 1] : "",
                last);
    json_object_foreach(choices, choice, unused)
        if (after_prefix(choice, last) && !choice[strspn(choice, NEEDS_NO_QUOTES)])
            say(STYLE_PLAIN, "%s", choice + stays);
    return 0;
}

const struct command command_complete = {
    .name = "complete",
    .arguments = "WORD...",
    .summary = "Print the ways to finish the last word, for completion scripts",
    .examples = EXAMPLES({"Commands that start with l", "tako complete -- l"}),
    .run = run_complete,
};
