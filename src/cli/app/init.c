/* `tako init`: a tako.yaml for the site that a folder has, or else an app that works. */
#include "base/file.h"
#include "cli/app/app.h"
#include "cli/app/config.h"
#include "cli/output.h"

#include <ctype.h>

static const char *const starter[] = {"src/index.js", "public/index.html"};

static struct str template_for(const char *path)
{
    AUTO_FREE char *name = xasprintf("src/cli/app/template/%s", basename(path));

    return embedded_find(app_files, name);
}

static bool has_file(const char *folder, const char *path)
{
    AUTO_FREE char *whole = path_from(folder, path);

    return path_exists(whole);
}

static int write_file(struct session *session, const char *folder, const char *path,
                      struct str content)
{
    AUTO_FREE char *whole = path_from(folder, path);

    return public_write(whole, content, false, &session->error);
}

/* From "~/My Shop/", my-shop. */
static void derive_name(struct buf *name, const char *folder)
{
    AUTO_FREE char *path = realpath(folder, NULL);

    if (!path)
        path = xstrdup(folder);
    for (size_t len = strlen(path); len && path[len - 1] == '/';)
        path[--len] = '\0';

    const char *start = basename(lower_case(path));

    for (const char *c = start; *c && name->len < APP_NAME_MAX - 1; c++)
        if (isascii(*c) && isalnum(*c))
            buf_printf(name, "%s%c", name->len && !isalnum((unsigned char)c[-1]) ? "-" : "", *c);
    if (name->len == 0)
        buf_puts(name, "app");
}

/* The folder with the index.html of a site that is already there, or NULL. */
static const char *find_site(const char *folder)
{
    static const char *const places[] = {"dist", "build", "_site", "public", "."};

    for (size_t i = 0; i < COUNT(places); i++) {
        AUTO_FREE char *index = path_from(places[i], "index.html");

        if (has_file(folder, index))
            return places[i];
    }
    return NULL;
}

static int write_starter(struct session *session, const char *folder)
{
    for (size_t i = 0; i < COUNT(starter); i++)
        if (!has_file(folder, starter[i]) &&
            write_file(session, folder, starter[i], template_for(starter[i])) < 0)
            return -1;
    return 0;
}

static int run_init(struct session *session)
{
    const char *folder = session->arg_count ? session->args[0] : ".", *site = find_site(folder);
    AUTO_FREE char *file = path_from(folder, CONFIG_FILE);
    AUTO_BUF name = {0};
    AUTO_BUF text = {0};

    if (flag_given(session, "name"))
        buf_puts(&name, flag_value(session, "name"));
    else
        derive_name(&name, folder);
    if (!is_app_name(buf_str(&name)))
        return error_set(&session->error, "--name must be " APP_NAME_RULE);
    if (path_exists(file))
        return error_set(&session->error, "%s exists already; nothing was written", file);

    json_auto_t *head = json_pack("{ss ss*}", "name", name.ptr, "assets", site);

    yaml_write(&text, head);
    if (!site)
        buf_put(&text, template_for(CONFIG_FILE));
    if ((!site && write_starter(session, folder) < 0) ||
        write_file(session, folder, CONFIG_FILE, buf_str(&text)) < 0)
        return -1;
    report(session, head, "Wrote %s for the %s %s. `tako deploy` in its folder puts it on HTTPS.",
           file, site ? "site" : "app", name.ptr);
    return 0;
}

const struct command command_init = {
    .name = "init",
    .arguments = "[DIR]",
    .summary = "Start an app, or describe the site that a folder has",
    .description =
        "Where dist/, build/, _site/, public/ or the folder itself has an index.html, it "
        "only writes a tako.yaml for that. Otherwise it adds a page and a Worker too. It "
        "overwrites nothing.",
    .flags = FLAGS({"name", 0, "NAME", "the app's name; by default the folder's", false}),
    .examples = EXAMPLES({"In a new folder", "tako init shop && tako deploy shop"}),
    .run = run_init,
};
