#include "cli/output.h"

static int run_help(struct session *session)
{
    struct session topic = {0};
    AUTO_BUF group = {0};
    int result = arguments_parse(&topic, &group, session->args);

    /* With a command, the only complaint can be about its arguments. */
    if (topic.command)
        help_command(topic.command);
    else if (result == 0)
        help_group(buf_str(&group).ptr);
    session->error = topic.error;
    session->hint = topic.hint;
    result = topic.command ? 0 : result;
    session_end(&topic);
    return result;
}

const struct command command_help = {
    .name = "help",
    .arguments = "[COMMAND...]",
    .summary = "Show the commands, or one command's flags and examples",
    .examples = EXAMPLES({"All about one command", "tako help create"}),
    .run = run_help,
};
