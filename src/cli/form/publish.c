/*
 * `tako form publish`. Every check comes before the first write, and the ledger is written last,
 * so a run that is cut short occupies nothing and can be repeated.
 */
#include "base/uri.h"
#include "cli/form/files.h"
#include "cli/form/line.h"
#include "cli/form/markdown.h"
#include "cli/form/source.h"
#include "cli/output.h"

enum part {
    PART_PAGE, /* its identity is the Form's URL itself */
    PART_DESCRIPTOR,
    PART_SPECIFICATION,
    PART_COUNT
};

static const char *const part_names[] = {"index.html", PUBLISHED_DESCRIPTOR_FILE,
                                         SPECIFICATION_FILE};

struct release {
    struct session *session;
    struct source source;
    struct book ledger;
    char *ids[PART_COUNT], *paths[PART_COUNT];
    struct buf contents[PART_COUNT];
};

static void release_free(struct release *release)
{
    source_free(&release->source);
    book_close(&release->ledger);
    for (int part = 0; part < PART_COUNT; part++) {
        free(release->ids[part]);
        free(release->paths[part]);
        buf_free(&release->contents[part]);
    }
}

static void set_escaped(json_t *values, const char *name, const char *text)
{
    AUTO_BUF html = {0};

    html_put(&html, text);
    json_object_set_new(values, name, json_string(html.ptr));
}

static void prepare(struct release *release)
{
    const struct source *source = &release->source;
    const char *url = source->contract.descriptor->url;
    AUTO_FREE char *base = line_part_id(url, "");
    json_auto_t *values = json_pack("{ss}", "specification", source->html.ptr);
    struct uri uri;

    uri_parse(&uri, str_of(base));
    for (int part = 0; part < PART_COUNT; part++) {
        release->ids[part] = part == PART_PAGE ? xstrdup(url) : line_part_id(url, part_names[part]);
        release->paths[part] = xasprintf("site%s%s", uri.path.ptr, part_names[part]);
    }
    data_put(&release->contents[PART_DESCRIPTOR], source->contract.document);
    buf_put(&release->contents[PART_SPECIFICATION], buf_str(&source->specification));
    set_escaped(values, "kind", source->contract.descriptor->kind);
    set_escaped(values, "url", url);
    set_escaped(values, "path", uri.path.ptr);
    set_escaped(values, "descriptor", release->contents[PART_DESCRIPTOR].ptr);
    template_fill(&release->contents[PART_PAGE], "page.html", values);
}

static char *in_root(const struct release *release, const char *path)
{
    return xasprintf("%s/%s", release->ledger.root, path);
}

static int check_line(struct release *release)
{
    const struct contract *own = &release->source.contract;
    struct session *session = release->session;
    AUTO_CONTRACT before = {0};

    if (line_check(&before, &release->ledger, own) < 0)
        return -1;
    if (!before.document && !semver_starts_line(&own->version))
        return error_set(&session->error,
                         "%s has no earlier version of %s, and a line starts at 0.1.0 or 1.0.0",
                         release->ledger.path, own->descriptor->url);

    enum version_step step =
        before.document ? semver_step(&before.version, &own->version) : STEP_NONE;
    if (step < STEP_MINOR ||
        (own->version.numbers[2] == 0 && (step == STEP_MINOR || own->version.numbers[1] == 0)))
        return 0;

    AUTO_FREE char *next = semver_next(&before.version, step);
    error_set(&session->error, "a %s step resets the numbers after it", step_names[step]);
    return hint(session, "set the version in url to %s", next);
}

/* The page is not compared: another release of tako may lay it out in another way. */
static int check_unchanged(struct release *release)
{
    const json_t *page = json_object_get(release->ledger.entries, release->ids[PART_PAGE]);
    const json_t *descriptor =
        json_object_get(release->ledger.entries, release->ids[PART_DESCRIPTOR]);
    const json_t *text = json_object_get(release->ledger.entries, release->ids[PART_SPECIFICATION]);
    AUTO_CONTRACT published = {0};

    if (json_object_get(page, "retiredBecause"))
        return ledger_add(&release->ledger, release->ids[PART_PAGE], "", "");
    if (descriptor &&
        line_check_after(&published, &release->ledger, descriptor, &release->source.contract) < 0)
        return -1;
    if (page && descriptor &&
        member_is(text, "sha256",
                  digest_bytes(buf_str(&release->contents[PART_SPECIFICATION])).text))
        return 0;

    AUTO_FREE char *next = semver_next(&release->source.contract.version, STEP_PATCH);
    error_set(&release->session->error, "%s is occupied by other bytes", release->ids[PART_PAGE]);
    return hint(release->session, "set the version in url to %s, or higher if the meaning changes",
                next);
}

static int write_site(struct release *release)
{
    struct error *error = &release->session->error;

    for (int part = 0; part < PART_COUNT; part++) {
        struct str content = buf_str(&release->contents[part]);
        AUTO_FREE char *path = in_root(release, release->paths[part]);
        AUTO_BUF present = {0};

        if (path_exists(path) &&
            (bytes_read(&present, path, error) < 0 || !str_equal(buf_str(&present), content)))
            return error_set(error, "%s holds other bytes, which are never overwritten", path);
        if (ledger_add(&release->ledger, release->ids[part], digest_bytes(content).text,
                       release->paths[part]) < 0)
            return -1;
    }
    for (int part = 0; part < PART_COUNT; part++) {
        AUTO_FREE char *path = in_root(release, release->paths[part]);

        if (public_write(path, buf_str(&release->contents[part]), false, error) < 0)
            return -1;
    }
    return book_save(&release->ledger);
}

/* A link on the way would put the site somewhere else, where the ledger could not vouch for it. */
static int check_place(struct release *release)
{
    AUTO_FREE char *path = in_root(release, release->paths[PART_PAGE]);

    while (!path_exists(path))
        *strrchr(path, '/') = '\0';

    AUTO_FREE char *real = realpath(path, NULL);
    if (real && streq(real, path))
        return 0;
    return error_set(&release->session->error, "%s is reached through a link", path);
}

static int run_publish(struct session *session)
{
    const char *folder = session->arg_count ? session->args[0] : ".";
    const char *shared = flag_value(session, "ledger");
    AUTO_FREE char *own = xasprintf("%s/" LEDGER_FILE, folder);
    CLEANUP(release_free) struct release release = {.session = session};

    if (source_load(&release.source, session, folder) < 0 ||
        ledger_open(&release.ledger, session, shared ? shared : own) < 0)
        return -1;
    prepare(&release);

    const char *url = release.ids[PART_PAGE];
    bool is_new = !json_object_get(release.ledger.entries, url) &&
                  !json_object_get(release.ledger.entries, release.ids[PART_DESCRIPTOR]);
    if (is_new ? check_line(&release) < 0 || check_place(&release) < 0 || write_site(&release) < 0
               : check_unchanged(&release) < 0)
        return -1;

    json_auto_t *result =
        json_pack("{ss ss sb}", "url", url, "page", release.paths[PART_PAGE], "new", is_new);
    report(session, result, is_new ? "Published %s as %s." : "%s is published already, as %s.", url,
           release.paths[PART_PAGE]);
    return 0;
}

const struct command command_form_publish = {
    .name = "form publish",
    .arguments = "[DIR]",
    .summary = "Add a Form's version to a static site and to its identity ledger",
    .description =
        "The site is the folder site/ beside the ledger; serve it at the root of the Form's "
        "origin. Nothing is written unless the Form passes `tako form lint`, the ledger verifies, "
        "and the version moves as far as `tako form diff` demands.",
    .flags = FLAGS(FLAG_LEDGER, FLAG_NO_HISTORY),
    .examples =
        EXAMPLES({"The Form in this folder", "tako form publish"},
                 {"One site for many Forms", "tako form publish note --ledger ledger.json"}),
    .run = run_publish,
};
