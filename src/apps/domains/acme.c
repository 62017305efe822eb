/*
 * uacme works in a folder that lasts for one order. It gets a signing request, so it never sees the
 * certificate's key, and the host name is in no path or argument. Without a hook, it asks about
 * each challenge on its standard streams.
 */
#include "apps/domains/acme.h"

#include "base/file.h"
#include "base/id.h"
#include "net/certificate.h"
#include "net/stream.h"
#include "targets/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#define SCRATCH "%s/acme"
#define REQUEST "%s/request.csr"
#define RESULT "%s/request-cert.pem"

enum {
    ORDER_SECONDS = 180,
    MAX_OUTPUT_BYTES = 1 << 20,
    SHOWN_BYTES = 700,
    DIGEST_BYTES = 32
};

struct session {
    struct acme_order *order;
    char *folder;
    struct buf *pem;
    int64_t deadline;
    struct buf said; /* by the last run, but for its questions */
    pid_t pid;
    int status; /* of what was offloaded */
    struct error *error;
};

static int write_files(struct session *session)
{
    AUTO_FREE char *keys = xasprintf("%s/private", session->folder);
    AUTO_FREE char *account = xasprintf("%s/key.pem", keys);
    AUTO_FREE char *path = xasprintf(REQUEST, session->folder);
    struct error *error = session->error;
    AUTO_CERTIFICATE key = {0};
    AUTO_BUF request = {0};

    if (certificate_new_key(&key, error) < 0 || certificate_export(session->pem, &key, error) < 0 ||
        certificate_request(&request, &key, session->order->hostname, error) < 0 ||
        folder_create(keys, error) < 0 || file_replace(account, session->order->account, error) < 0)
        return -1;
    return file_replace(path, buf_str(&request), error);
}

static void prepare(void *argument)
{
    struct session *session = argument;

    session->status = write_files(session);
}

static void remove_folder(void *folder)
{
    folder_empty(folder);
    rmdir(folder);
}

/* Ends with NULL. It borrows the strings. */
static const char **command_for(const struct session *session, const char *action,
                                const char *operand)
{
    const json_t *command = apps_setting("/acme/command");
    const char *rest[] = {"--acme-url",
                          json_string_value(apps_setting("/acme/directory")),
                          "--confdir",
                          session->folder,
                          "--type",
                          "EC",
                          "--never-create",
                          "--yes",
                          action,
                          operand,
                          NULL};
    size_t count = json_array_size(command);
    const char **words = xcalloc(count + COUNT(rest), sizeof *words);

    for (size_t i = 0; i < count; i++)
        words[i] = json_string_value(json_array_get(command, i));
    memcpy(words + count, rest, sizeof rest);
    return words;
}

static struct stream *spawn(struct session *session, const char *const *words)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        error_errno(session->error, "cannot run %s", words[0]);
        return NULL;
    }
    int failure =
        process_spawn(&session->pid, words, environ, (int[]){ends[1], ends[1], ends[1]}, 3);

    close(ends[1]);
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    if (!failure)
        return stream_new(ends[0]);
    close(ends[0]);
    errno = failure;
    error_errno(session->error,
                "the Host cannot run %s (its operator installs uacme, or sets acme.command)",
                words[0]);
    return NULL;
}

static int publish(struct session *session, const char *authorization)
{
    struct acme_order *order = session->order;
    AUTO_CERTIFICATE answer = {0};
    AUTO_BUF pem = {.secret = true};
    AUTO_BUF digest = {0};

    if (!buf_decode_base64url(&digest, str_of(authorization)) || digest.len != DIGEST_BYTES)
        return error_set(session->error, "uacme gave a malformed challenge");
    if (certificate_new_challenge(&answer, order->hostname, buf_str(&digest), session->error) < 0 ||
        certificate_export(&pem, &answer, session->error) < 0)
        return -1;
    return order->publish(order, buf_str(&pem), session->error);
}

static int take_line(struct session *session, struct stream *stream, const char *line)
{
    const char *text = after_prefix(line, "uacme: "), *authorization = strstr(line, " key_auth=");

    text = text ? text : line;
    if (after_prefix(text, "challenge=") && authorization) {
        bool is_ours = after_prefix(text, "challenge=tls-alpn-01 ");

        if (is_ours && publish(session, authorization + strlen(" key_auth=")) < 0)
            return -1;
        stream_send(stream, is_ours ? STR("y\n") : STR("n\n"));
    } else if (!after_prefix(text, "type 'y'")) {
        buf_printf(&session->said, "%s%s", session->said.len ? " " : "",
                   text + strspn(text, " \t"));
    }
    return 0;
}

/* Returns 0 once uacme has closed its streams. */
static int converse(struct session *session, struct stream *stream)
{
    for (;;) {
        struct str text = stream_peek(stream);
        const char *end = memchr(text.ptr, '\n', text.len);

        if (text.len + session->said.len > MAX_OUTPUT_BYTES)
            return error_set(session->error, "uacme printed too much");
        if (end) {
            AUTO_FREE char *line = xstrndup(text.ptr, (size_t)(end - text.ptr));

            stream_take(stream, (size_t)(end - text.ptr) + 1);
            if (take_line(session, stream, line) < 0)
                return -1;
            continue;
        }
        stream->patience = MAX(session->deadline - clock_steady(), 0);

        int got = stream_fill(stream);
        /* If it leaves our last newline unread, its end comes as a reset. */
        if (got == 0 || stream->broken)
            return 0;
        if (got < 0)
            return error_set(session->error, "the CA did not finish in %d s", ORDER_SECONDS);
    }
}

static void reap(void *argument)
{
    struct session *session = argument;

    TEMP_FAILURE_RETRY(waitpid(session->pid, &session->status, 0));
}

static int run(struct session *session, const char *action, const char *operand)
{
    AUTO_FREE const char **words = command_for(session, action, operand);
    struct stream *stream = spawn(session, words);
    AUTO_BUF shown = {0};

    buf_truncate(&session->said, 0);
    if (!stream)
        return -1;
    int result = converse(session, stream);
    if (result < 0)
        kill(-session->pid, SIGKILL);
    stream_free(stream);
    offload(reap, session);
    if (result < 0 || session->status == 0)
        return result;
    buf_put_escaped(&shown,
                    (struct str){buf_str(&session->said).ptr, MIN(session->said.len, SHOWN_BYTES)},
                    false);
    return error_set(session->error, "uacme failed: %s", buf_str(&shown).ptr);
}

static bool lacks_account(const struct session *session)
{
    return strstr(buf_str(&session->said).ptr, "no account associated") != NULL;
}

/* The CA is asked whether it knows the account, so a new CA or a restored store needs no care. */
static int issue(struct session *session)
{
    AUTO_FREE char *request = xasprintf(REQUEST, session->folder);

    if (run(session, "issue", request) == 0)
        return 0;
    if (!lacks_account(session))
        return -1;

    /* This may fail because another order has just made the account. */
    bool is_made = run(session, "new", json_string_value(apps_setting("/acme/email"))) == 0;
    struct error refusal = is_made ? (struct error){0} : *session->error;

    if (run(session, "issue", request) == 0)
        return 0;
    if (!is_made && lacks_account(session))
        *session->error = refusal;
    return -1;
}

int acme_issue(struct buf *out, struct acme_order *order, struct error *error)
{
    AUTO_POOL pool = {0};
    AUTO_FREE char *folder = xasprintf(SCRATCH "/%s", apps.folder, id_new(&pool, 'a'));
    AUTO_FREE char *chain = xasprintf(RESULT, folder);
    struct session session = {order, folder, out, clock_steady() + ORDER_SECONDS * INT64_C(1000),
                              .error = error};

    offload(prepare, &session);
    int result = session.status < 0 || issue(&session) < 0
                     ? -1
                     : file_read(out, chain, MAX_OUTPUT_BYTES, error);
    offload(remove_folder, folder);
    buf_free(&session.said);
    return result;
}

void acme_start(void)
{
    AUTO_FREE char *scratch = xasprintf(SCRATCH, apps.folder);

    remove_folder(scratch);
}
