/* The command line: words that name a command, then its arguments, with flags anywhere. */
#include "cli/session.h"
#include "cli/suggestion.h"

#include <ctype.h>

static const struct flag *find_in(const struct flag *flags, const char *word)
{
    struct str name = {word + 2, word[1] == '-' ? strcspn(word + 2, "=") : 0};

    for (const struct flag *flag = flags; flag && flag->name; flag++)
        if (word[1] == '-' ? str_equal(name, str_of(flag->name)) : word[1] == flag->letter)
            return flag;
    return NULL;
}

const struct flag *flag_find(const struct command *command, const char *word)
{
    if (word[0] != '-' || !word[1])
        return NULL;

    const struct flag *flag = find_in(command ? command->flags : NULL, word);
    return flag ? flag : find_in(global_flags, word);
}

const char *flag_attached_value(const char *word)
{
    if (word[1] == '-')
        return strchr(word, '=') ? strchr(word, '=') + 1 : NULL;
    return word[2] ? word + 2 + (word[2] == '=') : NULL;
}

static int hint_help(struct session *session, const char *words)
{
    return hint(session, "see `tako help%s%s`", *words ? " " : "", words);
}

/* What follows "=" is never repeated: it may be a secret that was put in the wrong place. */
static int refuse_flag(struct session *session, const char *word)
{
    AUTO_FREE char *name = xstrndup(word, word[1] == '-' ? strcspn(word, "=") : 2);
    json_auto_t *names = flag_names(session->command);

    error_set(&session->error, "unknown flag %s", name);
    if (streq(name, "--token"))
        return hint(session,
                    "arguments are no secret: use `tako login --token-file`, or TAKO_TOKEN");
    if (streq(name, "--dry-run") && flag_find(session->command, "--prune"))
        return hint(session, "`tako plan%s` shows what would change",
                    streq(session->command->name, "destroy") ? " --destroy" : "");
    if (isdigit((unsigned char)word[1]) || strchr(name, ' '))
        return hint(session, "put -- before an argument that starts with a dash");
    hint_help(session, session->command ? session->command->name : "");
    return hint_nearest(session, word[1] == '-' ? name : word, names, "");
}

/* Takes the flag at `*words`, and steps over its value if that is a word of its own. */
static int take_flag(struct session *session, char ***words)
{
    const char *word = **words, *value = flag_attached_value(word);
    const struct flag *flag = flag_find(session->command, word);

    if (!flag)
        return refuse_flag(session, word);
    if (!flag->value && value)
        return error_set(&session->error, "--%s takes no value", flag->name);
    if (flag->value && !value && !(value = *++*words))
        return error_set(&session->error, "--%s needs a value: %s", flag->name, flag->value);
    if (flag->value && !flag->repeats && flag_given(session, flag->name))
        return error_set(&session->error, "--%s is given twice", flag->name);
    if (!flag_given(session, flag->name))
        json_object_set_new(session->flags, flag->name, json_array());
    json_array_append_new(json_object_get(session->flags, flag->name),
                          json_string_nocheck(value ? value : ""));
    return 0;
}

static int take_command_word(struct session *session, struct buf *group, const char *word)
{
    json_auto_t *choices = command_words(buf_str(group).ptr);
    const struct command *command;

    if (!json_object_get(choices, word)) {
        AUTO_FREE char *before = xasprintf("tako %s%s", buf_str(group).ptr, group->len ? " " : "");

        error_set(&session->error, "unknown command `%s%s`", before, word);
        hint_help(session, buf_str(group).ptr);
        return hint_nearest(session, word, choices, before);
    }
    buf_printf(group, "%s%s", group->len ? " " : "", word);
    for (const struct row *row = command_table; (command = command_next(&row));)
        if (streq(command->name, group->ptr))
            session->command = command;
    return 0;
}

static int check_count(struct session *session)
{
    const struct command *command = session->command;
    const char *usage = command->arguments ? command->arguments : "";
    size_t count = 0;

    for (const char *word = usage; *word; word += strspn(word, " ")) {
        int len = (int)strcspn(word, " ");

        if (count++ >= session->arg_count && *word != '[') {
            error_set(&session->error, "%.*s is missing", (int)strcspn(word, " ."), word);
            return hint(session, "usage: tako %s %s", command->name, usage);
        }
        word += len;
    }
    if (session->arg_count <= count || strstr(usage, "..."))
        return 0;
    error_set(&session->error, "too many arguments");
    if (flag_find(command, "--file"))
        return hint(session, "put -f before each file, or give it their folder");
    return hint(session, "usage: tako %s %s", command->name, *usage ? usage : "[flags]");
}

static int read_format(struct session *session)
{
    static const char *const names[] = {"table", "json", "yaml"};
    const char *name = flag_value(session, "output");
    int format = name ? str_index(str_of(name), names, COUNT(names)) : FORMAT_TABLE;

    if (format < 0)
        return error_set(&session->error, "--output must be table, json or yaml, not %s", name);
    session->format = format;
    return 0;
}

int arguments_parse(struct session *session, struct buf *group, char **words)
{
    bool flags_ended = false;
    size_t count = 0;

    while (words[count])
        count++;
    session->args = xcalloc(count + 1, sizeof(char *));
    session->flags = json_object();
    for (; *words; words++) {
        int result = 0;

        if (!flags_ended && streq(*words, "--"))
            flags_ended = true;
        else if (!session->command && !group->len && streq(*words, "--version"))
            result = take_command_word(session, group, "version");
        else if (!flags_ended && (*words)[0] == '-' && (*words)[1])
            result = take_flag(session, &words);
        else if (!session->command)
            result = take_command_word(session, group, *words);
        else
            session->args[session->arg_count++] = *words;
        if (result < 0)
            return -1;
    }
    if (!session->command || flag_given(session, "help"))
        return 0;
    return read_format(session) < 0 ? -1 : check_count(session);
}

const json_t *flag_values(const struct session *session, const char *name)
{
    return json_object_get(session->flags, name);
}

bool flag_given(const struct session *session, const char *name)
{
    return flag_values(session, name) != NULL;
}

const char *flag_value(const struct session *session, const char *name)
{
    return json_string_value(json_array_get(flag_values(session, name), 0));
}

int flag_duration(int64_t *out, struct session *session, const char *name)
{
    const char *text = flag_value(session, name);

    if (text && !clock_parse_duration(out, text))
        return error_set(&session->error, "--%s must be " DURATION_RULE ", not %s", name, text);
    return 0;
}

int flag_count(int64_t *out, struct session *session, const char *name)
{
    const char *text = flag_value(session, name);

    if (text && !str_to_uint(str_of(text), JSON_MAX_INTEGER, out))
        return error_set(&session->error, "--%s must be a whole number, not %s", name, text);
    return 0;
}
