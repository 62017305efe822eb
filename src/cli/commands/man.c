/* Manual pages, in roff. */
#include "base/file.h"
#include "cli/output.h"

/* One line of text, then a line break. A blank line in it starts a paragraph. */
static void put_text(struct buf *page, const char *text)
{
    static const char special[] = "\\-'`~^\n";
    static const char *const escapes[] = {"\\e", "\\-", "\\(aq", "\\(ga", "\\(ti", "\\(ha", " "};

    buf_puts(page, "\\&"); /* so that a leading dot is no request */
    for (; *text; text++) {
        const char *found = strchr(special, *text);

        if (after_prefix(text, "\n\n")) {
            buf_puts(page, "\n.PP\n\\&");
            text++;
        } else if (found) {
            buf_puts(page, escapes[found - special]);
        } else {
            buf_putc(page, *text);
        }
    }
    buf_putc(page, '\n');
}

static void put_item(struct buf *page, const char *term, const char *text)
{
    buf_puts(page, ".TP\n.B\n");
    put_text(page, term);
    put_text(page, text);
}

static void put_flags(struct buf *page, const struct flag *flags)
{
    if (flags)
        buf_puts(page, ".SH OPTIONS\n");
    for (const struct flag *flag = flags; flag && flag->name; flag++) {
        AUTO_FREE char *usage = flag_usage(flag);

        put_item(page, usage + strspn(usage, " "), flag->help);
    }
}

static void put_head(struct buf *page, const char *title, const char *summary, const char *synopsis)
{
    AUTO_FREE char *name = xasprintf("%s - %s", title, summary);

    buf_printf(page, ".TH %s 1 \"\" \"Tako " TAKO_VERSION "\"\n.nh\n.ad l\n.SH NAME\n", title);
    put_text(page, name);
    buf_puts(page, ".SH SYNOPSIS\n.B\n");
    put_text(page, synopsis);
}

static void put_command(struct buf *page, const struct command *command, const char *title)
{
    AUTO_FREE char *usage = command_usage(command);

    put_head(page, title, command->summary, usage);
    if (command->description) {
        buf_puts(page, ".SH DESCRIPTION\n");
        put_text(page, command->description);
    }
    put_flags(page, command->flags);
    if (command->examples)
        buf_puts(page, ".SH EXAMPLES\n");
    for (const struct example *example = command->examples; example && example->what; example++) {
        buf_puts(page, ".TP 4\n");
        put_text(page, example->what);
        buf_puts(page, ".B\n");
        put_text(page, example->line);
    }
    buf_puts(page, ".SH SEE ALSO\n.BR tako (1),\nfor the flags of every command.\n");
}

static void put_overview(struct buf *page)
{
    put_head(page, "tako", "manage Resources on any Takoform Host", "tako COMMAND [flags]");
    buf_puts(page, ".SH COMMANDS\nEach has a page of its own, such as\n.BR tako\\-create (1).\n");
    for (const struct row *row = command_table; row->heading || row->command; row++) {
        if (row->heading)
            buf_printf(page, ".SS %s\n", row->heading);
        else
            put_item(page, row->command->name, row->command->summary);
    }
    put_flags(page, global_flags);
    buf_puts(page, ".SH ENVIRONMENT\n");
    put_item(page, "TAKO_HOST, TAKO_TOKEN, TAKO_CA, TAKO_SPACE",
             "These come before the current context.");
    put_item(page, "NO_COLOR", "Turns colour off.");
    buf_puts(page, ".SH FILES\n");
    put_item(page, "$XDG_CONFIG_HOME/tako/contexts.json", "The saved contexts and their tokens.");
    put_item(page, "$XDG_STATE_HOME/tako/journal/", "Changes that have not been seen to end.");
    buf_puts(page, ".SH EXIT STATUS\n");
    put_item(page, "0", "Success.");
    put_item(page, "1", "An error, a refusal or a failed Operation.");
    put_item(page, "2", "A plan has changes.");
    put_item(page, "3", "A change may have been accepted, or is still under way.");
    put_item(page, "130", "Interrupted.");
}

/* Writes the page and empties it. */
static int save(struct session *session, const char *title, struct buf *page)
{
    AUTO_FREE char *path = xasprintf("%s/%s.1", session->args[0], title);
    int result = public_write(path, buf_str(page), false, &session->error);

    buf_truncate(page, 0);
    return result;
}

static int run_man(struct session *session)
{
    const struct command *command;
    AUTO_BUF page = {0};

    for (const struct row *row = command_table; (command = command_next(&row));) {
        AUTO_FREE char *title = xasprintf("tako-%s", command->name);

        for (char *space; (space = strchr(title, ' '));)
            *space = '-';
        put_command(&page, command, title);
        if (save(session, title, &page) < 0)
            return -1;
    }
    put_overview(&page);
    return save(session, "tako", &page);
}

const struct command command_man = {
    .name = "man",
    .arguments = "DIR",
    .summary = "Write the manual pages into a folder",
    .examples = EXAMPLES({"Then `man tako` works", "tako man ~/.local/share/man/man1"}),
    .run = run_man,
};
