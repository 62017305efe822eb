#include "base/file.h"
#include "cli/data/data.h"
#include "cli/input.h"
#include "cli/output.h"

#include <sys/param.h>
#include <unistd.h>

enum {
    PAGE_KEYS = 1000
};

int set_typed(struct session *session, json_t *arguments, const char *name, const char *text)
{
    if (text && json_object_set_new(arguments, name, json_string(text)) < 0)
        return error_set(&session->error, "the %s is not UTF-8: %s", name, text);
    return 0;
}

int typed_or_file(struct session *session, struct buf *out, const char *what, const char *typed,
                  size_t max)
{
    const char *path = flag_value(session, "file");

    if (!path == !typed)
        return error_set(&session->error, "give either %s or --file", what);
    if (path)
        return file_or_stdin_read(out, &path, max, &session->error);
    buf_puts(out, typed);
    return 0;
}

json_t *key_arguments(struct session *session)
{
    json_auto_t *arguments = json_object();

    return set_typed(session, arguments, "key", session->args[1]) < 0 ? NULL : TAKE(arguments);
}

int no_such_key(const struct remote *remote)
{
    struct session *session = remote->session;

    return error_set(&session->error, "%s has no key %s", remote->name, session->args[1]);
}

int delete_key(struct session *session, const char *kind)
{
    json_auto_t *arguments = key_arguments(session);
    struct remote remote;

    if (!arguments || remote_open(&remote, session, session->args[0], kind) < 0 ||
        remote_call(&remote, "delete", json_incref(arguments), (struct str){0}, NULL) < 0)
        return -1;
    report(session, arguments, "%s now has no key %s.", remote.name, session->args[1]);
    return 0;
}

int list_pages(struct remote *remote, page_visitor *visit, void *context)
{
    struct session *session = remote->session;
    json_auto_t *arguments = json_object();
    int64_t left = INT64_MAX;

    if (set_typed(session, arguments, "prefix", flag_value(session, "prefix")) < 0 ||
        set_typed(session, arguments, "delimiter", flag_value(session, "delimiter")) < 0 ||
        set_typed(session, arguments, "status", flag_value(session, "status")) < 0 ||
        flag_count(&left, session, "limit") < 0)
        return -1;
    for (; left > 0; left -= PAGE_KEYS) {
        AUTO_REPLY page = {0};

        json_object_set_new(arguments, "limit", json_integer(MIN(left, PAGE_KEYS)));
        if (remote_call(remote, "list", json_incref(arguments), (struct str){0}, &page) < 0 ||
            visit(remote, page.result, context) < 0)
            return -1;

        json_t *cursor = json_object_get(page.result, "cursor");
        if (!cursor)
            break;
        json_object_set(arguments, "cursor", cursor);
    }
    return 0;
}

int list_run(struct session *session, const char *kind, page_visitor *collect, const char *headings,
             const char *const *pointers, const char *if_empty)
{
    json_auto_t *rows = json_array();
    struct remote remote;

    if (remote_open(&remote, session, session->args[0], kind) < 0 ||
        list_pages(&remote, collect, rows) < 0)
        return -1;
    print_rows(session, rows, headings, pointers, if_empty);
    return 0;
}

int write_bytes(struct session *session, int fd, const char *name, struct str bytes)
{
    if (isatty(fd))
        print_text(bytes);
    else if (file_write_fd(fd, bytes) < 0)
        return error_errno(&session->error, "cannot write to %s", name);
    return 0;
}
