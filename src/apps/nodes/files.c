/* This home's files, for the other nodes and for a backup that is taken on one of them. */
#include "apps/databases.h"
#include "apps/nodes/nodes.h"
#include "base/file.h"
#include "targets/blobs.h"

#include <errno.h>

/* Blocking work on one file. */
struct chore {
    int (*run)(struct chore *chore);
    const char *name;
    struct draft *draft;
    int fd;
    json_t *names;
    unsigned status;
    struct error error;
};

#define AUTO_CHORE CLEANUP(chore_free) struct chore

static void close_files(void *argument)
{
    struct chore *chore = argument;

    draft_free(chore->draft);
    close_pointer(&chore->fd);
}

/* The last close of a removed file frees its blocks. */
static void chore_free(struct chore *chore)
{
    json_decref(chore->names);
    if (chore->draft || chore->fd >= 0)
        offload(close_files, chore);
}

static void run_chore(void *argument)
{
    struct chore *chore = argument;

    errno = 0;
    chore->status = chore->run(chore) >= 0 ? 200 : errno == ENOENT ? 404 : 503;
}

static void say(struct visit *visit, unsigned status, const char *text)
{
    visit_answer(visit, status, "text/plain", str_of(text));
}

/* If it returns false, it has answered. */
static bool perform(struct visit *visit, struct chore *chore, int (*run)(struct chore *))
{
    chore->run = run;
    offload(run_chore, chore);
    if (chore->status != 200)
        say(visit, chore->status, chore->error.message);
    return chore->status == 200;
}

static bool admit_blob(struct visit *visit, const char *name)
{
    node_await_lease();
    if (is_blob_name(name) && node_has_blobs() && node_has_lease())
        return true;
    say(visit, 503, node_has_lease() ? "it does not have the blobs" : NO_LEASE);
    return false;
}

static int begin_draft(struct chore *chore)
{
    return (chore->draft = draft_begin(apps.blobs, &chore->error)) ? 0 : -1;
}

static int commit_draft(struct chore *chore)
{
    return draft_commit(chore->draft, chore->name, &chore->error);
}

void serve_put_blob(struct visit *visit, const char *rest)
{
    AUTO_CHORE chore = {.name = rest, .fd = -1};

    if (!admit_blob(visit, rest) || !perform(visit, &chore, begin_draft))
        return;
    if (receive_file(&visit->request, draft_descriptor(chore.draft), &chore.error) < 0)
        say(visit, 503, chore.error.message);
    else if (perform(visit, &chore, commit_draft))
        say(visit, 200, "");
}

static int open_blob(struct chore *chore)
{
    return chore->fd = blob_open(apps.blobs, chore->name, &chore->error);
}

/* OFFSET/LENGTH/NAME */
void serve_get_blob(struct visit *visit, const char *rest)
{
    char *end;
    struct extent extent = {.offset = strtoll(rest, &end, 10)};

    extent.length = strtoll(end + (*end == '/'), &end, 10);

    AUTO_CHORE chore = {.name = end + (*end == '/'), .fd = -1};
    if (admit_blob(visit, chore.name) && perform(visit, &chore, open_blob))
        send_file(visit_respond(visit, 200), chore.fd, extent);
}

static int remove_blob(struct chore *chore)
{
    return blob_remove(apps.blobs, chore->name, &chore->error);
}

void serve_remove_blob(struct visit *visit, const char *rest)
{
    AUTO_CHORE chore = {.name = rest, .fd = -1};

    if (admit_blob(visit, rest) && perform(visit, &chore, remove_blob))
        say(visit, 200, "");
}

static int list_databases(struct chore *chore)
{
    chore->names = databases_list(apps.folder);
    return 0;
}

void serve_list_databases(struct visit *visit, const char *rest)
{
    AUTO_CHORE chore = {.name = rest, .fd = -1};
    AUTO_BUF text = {0};

    if (!perform(visit, &chore, list_databases))
        return;
    json_write(&text, chore.names);
    visit_answer(visit, 200, "application/json", buf_str(&text));
}

static int copy_database(struct chore *chore)
{
    AUTO_FREE char *scratch = draft_path(apps.blobs, &chore->error);

    if (!scratch)
        return -1;
    return chore->fd = database_copy(apps.folder, chore->name, scratch, &chore->error);
}

void serve_copy_database(struct visit *visit, const char *rest)
{
    AUTO_CHORE chore = {.name = rest, .fd = -1};

    if (is_database_name(rest) && perform(visit, &chore, copy_database))
        send_file(visit_respond(visit, 200), chore.fd, (struct extent){0, WHOLE_BLOB});
}

static int check_database(struct chore *chore)
{
    return database_check(apps.folder, chore->name, &chore->error);
}

void serve_check_database(struct visit *visit, const char *rest)
{
    AUTO_CHORE chore = {.name = rest, .fd = -1};

    if (is_database_name(rest) && perform(visit, &chore, check_database))
        say(visit, 200, "");
}
