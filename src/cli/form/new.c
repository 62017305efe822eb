/* `tako form new`: a Form that works, to be edited into the one that is wanted. */
#include "cli/form/files.h"
#include "cli/form/source.h"
#include "cli/output.h"
#include "wire/api.h"

#include <ctype.h>
#include <fcntl.h>

/* A dot file's template has no dot. They come first, since they alone can be written again. */
static const char *const files[] = {".gitignore",       ".gitattributes", DESCRIPTOR_FILE,
                                    SPECIFICATION_FILE, "driver.py",      "takod.yaml"};

/* From the last part of "forms/dns_record/", DnsRecord and dns-record. */
static void derive_names(struct buf *kind, struct buf *slug, const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);
    const char *path = real ? real : folder, *end = path + strlen(path), *start;

    while (end > path && end[-1] == '/')
        end--;
    for (start = end; start > path && start[-1] != '/';)
        start--;
    for (const char *c = start; c < end; c++) {
        unsigned char letter = (unsigned char)*c;
        bool first = c == start || !isalnum((unsigned char)c[-1]);

        if (!isalnum(letter))
            continue;
        buf_putc(kind, (char)(first ? toupper(letter) : letter));
        buf_printf(slug, "%s%c", first && slug->len ? "-" : "", tolower(letter));
    }
}

/* Without its lines in an author's own .gitignore, the Host's keys would be committed. */
static int append_to(const char *path, struct str lines, struct error *error)
{
    AUTO_BUF own = {0};

    if (bytes_read(&own, path, error) < 0)
        return -1;
    if (strstr(buf_str(&own).ptr, lines.ptr))
        return 0;

    AUTO_FD fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (fd < 0 || file_write_fd(fd, STR("\n")) < 0 || file_write_fd(fd, lines) < 0)
        return error_errno(error, "cannot write %s", path);
    return 0;
}

static int write_files(struct session *session, const char *folder, const json_t *values)
{
    struct error *error = &session->error;

    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, files[i]);

        if (files[i][0] != '.' && path_exists(path))
            return error_set(error, "%s exists already; nothing was written", path);
    }
    for (size_t i = 0; i < COUNT(files); i++) {
        AUTO_FREE char *path = xasprintf("%s/%s", folder, files[i]);
        AUTO_BUF text = {0};

        template_fill(&text, files[i] + (files[i][0] == '.'), values);
        if ((path_exists(path)
                 ? append_to(path, buf_str(&text), error)
                 : public_write(path, buf_str(&text), after_prefix(text.ptr, "#!"), error)) < 0)
            return -1;
    }
    return 0;
}

static int run_new(struct session *session)
{
    const char *folder = session->args[0], *kind = flag_value(session, "kind");
    const char *url = flag_value(session, "url"), *fault;
    AUTO_BUF derived = {0};
    AUTO_BUF slug = {0};
    struct str line;

    if (!*folder)
        return error_set(&session->error, "DIR is empty");
    derive_names(&derived, &slug, folder);
    kind = kind ? kind : buf_str(&derived).ptr;
    if (!is_name(str_of(kind))) {
        error_set(&session->error, "the kind \"%s\" must be " NAME_RULE, kind);
        return hint(session, "give one with --kind");
    }

    AUTO_FREE char *sample =
        xasprintf("https://forms.example.com/%s/0.1.0/", slug.len ? slug.ptr : kind);
    url = url ? url : sample;
    if ((fault = url_fault(url)))
        return error_set(&session->error, "--url %s", fault);

    struct semver version = semver_of_url(str_of(url), &line);
    if (!semver_starts_line(&version))
        return error_set(&session->error, "--url must end in 0.1.0 or 1.0.0, where a line starts");

    /* Neither has a character that JSON or Markdown would need escaped. */
    json_auto_t *values = json_pack("{ss ss}", "kind", kind, "url", url);
    if (write_files(session, folder, values) < 0)
        return -1;
    report(session, values, "Created %s in %s. To serve it there: takod --config takod.yaml", url,
           folder);
    return 0;
}

const struct command command_form_new = {
    .name = "form new",
    .arguments = "DIR",
    .summary = "Start a Form: a specification, a descriptor and a driver that run as they are",
    .flags = FLAGS({"url", 0, "URL", "where its first version will be published", false},
                   {"kind", 0, "KIND", "its name; by default made from the folder's", false}),
    .examples = EXAMPLES({"A Form of the kind Note",
                          "tako form new note --url https://forms.example.com/note/0.1.0/"}),
    .run = run_new,
};
