/*
 * Only rev-parse, rev-list, diff-tree and cat-file are run. They read objects, and so start no
 * hook, filter, pager, file monitor or signature check. What is left is the fetch of an object that
 * a partial clone lacks, which would run the remote's commands; the environment forbids every
 * transport.
 */
#include "cli/form/history.h"

#include "base/file.h"

#include <errno.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_OUTPUT_BYTES ((size_t)1 << 30)

/* The last two keep a repository from showing another past than its commits hold. */
static const char *const settings[] = {
    "GIT_ALLOW_PROTOCOL=",  "GIT_NO_LAZY_FETCH=1",      "GIT_LITERAL_PATHSPECS=1",
    "GIT_OPTIONAL_LOCKS=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_GRAFT_FILE=/dev/null/none",
};

/* A hook's GIT_DIR and the like would point elsewhere. GIT_CONFIG_* may hold safe.directory. */
static const char **environment(void)
{
    size_t count = 0;

    while (environ[count])
        count++;

    const char **list = xcalloc(count + COUNT(settings) + 1, sizeof *list);
    memcpy(list, settings, sizeof settings);
    count = COUNT(settings);
    for (char **entry = environ; *entry; entry++)
        if (!after_prefix(*entry, "GIT_") || after_prefix(*entry, "GIT_CONFIG_"))
            list[count++] = *entry;
    return list;
}

static int read_back(struct buf *out, int fd, struct error *error)
{
    lseek(fd, 0, SEEK_SET);
    return file_read_fd(out, fd, "git's answer", MAX_OUTPUT_BYTES, error);
}

/* `words` has up to 11, and a NULL. */
static int git(struct buf *out, const char *folder, const char *const *words, struct str input,
               struct error *error)
{
    const char *args[18] = {"git", "--no-pager", "-c", "core.fsmonitor=false", "-C", folder};
    AUTO_FREE const char **env = environment();
    AUTO_FD in = memfd_create("stdin", MFD_CLOEXEC);
    AUTO_FD answer = memfd_create("stdout", MFD_CLOEXEC);
    AUTO_FD complaint = memfd_create("stderr", MFD_CLOEXEC);
    posix_spawn_file_actions_t actions;
    int status;
    pid_t pid;

    for (size_t i = 0; words[i]; i++)
        args[6 + i] = words[i];
    if (answer < 0 || complaint < 0 || file_write_fd(in, input) < 0 || lseek(in, 0, SEEK_SET) < 0)
        return error_errno(error, "cannot prepare to run git");
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, answer, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, complaint, STDERR_FILENO);
    int failure = posix_spawnp(&pid, "git", &actions, NULL, (char **)args, (char **)env);
    posix_spawn_file_actions_destroy(&actions);
    errno = failure;
    if (failure || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0)
        return error_errno(error, "cannot run git, which the history needs");
    if (read_back(out, status == 0 ? answer : complaint, error) < 0)
        return -1;

    const char *said = buf_str(out).ptr;
    return status == 0 ? 0
                       : error_set(error, "git cannot read the history of %s: %.*s", folder,
                                   (int)strcspn(said, "\n"), said);
}

char *history_top(const char *folder)
{
    AUTO_FREE char *real = realpath(folder, NULL);

    for (char *end = real ? real + strlen(real) : NULL; end; end = strrchr(real, '/')) {
        *end = '\0';

        AUTO_FREE char *marker = xasprintf("%s/.git", real);
        if (path_exists(marker))
            return xstrdup(*real ? real : "/");
    }
    return NULL;
}

int history_check_whole(const char *top, const char *name, struct error *error)
{
    const char *const words[] = {"rev-parse", "--is-shallow-repository", NULL};
    AUTO_BUF shallow = {0};

    if (git(&shallow, top, words, STR(""), error) < 0)
        return -1;
    if (str_equal(buf_str(&shallow), STR("false\n")))
        return 0;
    return error_set(
        error, "a shallow clone cannot show the history of %s; run git fetch --unshallow", name);
}

json_t *history_version(const char *commit, const char *path)
{
    return json_pack("{ss so}", "commit", commit, "path", json_string_nocheck(path));
}

json_t *history_versions(const char *top, const char *from, const char *path, struct error *error)
{
    /* With --objects a lost version is an error, and cannot pass for a deleted file. */
    const char *const words[] = {"rev-list",
                                 "--objects",
                                 "--full-history",
                                 "--date-order",
                                 "--reverse",
                                 "--ignore-missing",
                                 from,
                                 "--",
                                 path,
                                 NULL};
    AUTO_BUF lines = {0};

    if (git(&lines, top, words, STR(""), error) < 0)
        return NULL;

    json_t *versions = json_array();
    for (char *rest = lines.ptr, *line; (line = strsep(&rest, "\n"));)
        if (*line && !strchr(line, ' ')) /* trees and files have a name */
            json_array_append_new(versions, history_version(line, path));
    return versions;
}

json_t *history_deleted(const char *top, const char *commit, const char *text, struct error *error)
{
    AUTO_FREE char *search = xasprintf("-S%s", text);
    AUTO_FREE char *parent = xasprintf("%s^", commit);
    const char *const words[] = {"diff-tree",
                                 "-r",
                                 "-z",
                                 "--name-only",
                                 "--no-commit-id",
                                 "--no-renames",
                                 "--no-textconv",
                                 "--diff-filter=D",
                                 search,
                                 commit,
                                 NULL};
    AUTO_BUF names = {0};

    if (git(&names, top, words, STR(""), error) < 0)
        return NULL;

    json_t *versions = json_array();
    for (size_t at = 0; at < names.len; at += strlen(names.ptr + at) + 1)
        json_array_append_new(versions, history_version(parent, names.ptr + at));
    return versions;
}

/* Each answer is "ID TYPE SIZE\nCONTENT\n", or "NAME missing\n". */
static int take_answer(struct str *rest, struct str *content)
{
    const char *end = memchr(rest->ptr, '\n', rest->len);
    const char *space = end ? memrchr(rest->ptr, ' ', (size_t)(end - rest->ptr)) : NULL;
    int64_t size = -1;

    if (!space)
        return -1;

    struct str word = {space + 1, (size_t)(end - space - 1)};
    int64_t left = rest->ptr + rest->len - (end + 1);
    if (!str_equal(word, STR("missing")) && (!left || !str_to_uint(word, left - 1, &size)))
        return -1;
    *content = size < 0 ? (struct str){0} : (struct str){end + 1, (size_t)size};
    *rest = (struct str){end + size + 2, (size_t)(left - size - 1)};
    return 0;
}

static int read_batch(const char *folder, const json_t *versions, size_t first, size_t end,
                      history_visitor *visit, void *context, struct error *error)
{
    const char *const words[] = {"cat-file", "--batch", NULL};
    AUTO_BUF questions = {0};
    AUTO_BUF answers = {0};

    for (size_t i = first; i < end; i++) {
        const json_t *version = json_array_get(versions, i);
        const char *path = json_get_text(version, "path");

        if (strchr(path, '\n'))
            return error_set(error, "git cannot show %s, whose path has a line break", path);
        buf_printf(&questions, "%s:./%s\n", json_get_text(version, "commit"), path);
    }
    if (git(&answers, folder, words, buf_str(&questions), error) < 0)
        return -1;

    struct str rest = buf_str(&answers), content;
    for (size_t i = first; i < end; i++) {
        const json_t *version = json_array_get(versions, i);

        if (take_answer(&rest, &content) < 0)
            return error_set(error, "git gave an answer that cannot be read");
        visit(json_get_text(version, "commit"), json_get_text(version, "path"), content, context);
    }
    return 0;
}

int history_read(const char *folder, const json_t *versions, history_visitor *visit, void *context,
                 struct error *error)
{
    const size_t batch = 16; /* so that a long history is never in memory at once */
    size_t count = json_array_size(versions);

    for (size_t first = 0; first < count; first += batch)
        if (read_batch(folder, versions, first, MIN(first + batch, count), visit, context, error) <
            0)
            return -1;
    return 0;
}
