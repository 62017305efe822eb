/* Help, as text. */
#include "cli/output.h"

static void say_heading(const char *heading)
{
    say(STYLE_PLAIN, "%s", "");
    say(STYLE_BOLD, "%s:", heading);
}

static void say_flags(const char *heading, const struct flag *flags)
{
    AUTO_TABLE table = {.columns = 2};

    if (!flags)
        return;
    say_heading(heading);
    for (const struct flag *flag = flags; flag->name; flag++) {
        AUTO_FREE char *usage = flag_usage(flag);

        table_add(&table, STYLE_PLAIN, "  %s", usage);
        table_add(&table, STYLE_PLAIN, "%s%s", flag->help, flag->repeats ? "; repeats" : "");
    }
    table_print(&table);
}

void help_command(const struct command *command)
{
    AUTO_FREE char *usage = command_usage(command);

    say(STYLE_PLAIN, "%s.", command->summary);
    say_heading("Usage");
    say(STYLE_PLAIN, "  %s", usage);
    if (command->description) {
        say(STYLE_PLAIN, "%s", "");
        say_wrapped(0, command->description);
    }
    if (command->examples)
        say_heading("Examples");
    for (const struct example *example = command->examples; example && example->what; example++) {
        say(STYLE_DIM, "  # %s", example->what);
        say(STYLE_PLAIN, "  %s", example->line);
    }
    say_flags("Flags", command->flags);
    say_flags("Flags of every command", global_flags);
}

void help_group(const char *group)
{
    const struct command *command;
    const char *heading = NULL;
    int width = 0;

    for (const struct row *row = command_table; (command = command_next(&row));)
        if (command_under(command, group) && (int)strlen(command->name) > width)
            width = (int)strlen(command->name);
    say(STYLE_PLAIN, "tako manages Resources on any Takoform Host.");
    for (const struct row *row = command_table; row->heading || row->command; row++) {
        if (row->heading)
            heading = row->heading;
        if (!row->command || !command_under(row->command, group))
            continue;
        if (heading)
            say_heading(TAKE(heading));
        say(STYLE_PLAIN, "  %-*s  %s", width, row->command->name, row->command->summary);
    }
    say_flags("Flags of every command", global_flags);
    say(STYLE_PLAIN, "%s", "");
    say(STYLE_PLAIN, "`tako help COMMAND` shows a command's flags and examples.");
}
