#include "cli/input.h"

#include "base/file.h"
#include "base/yaml.h"
#include "cli/output.h"

#include <fcntl.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

enum {
    MAX_TOKEN_BYTES = 65536
};

static bool stdin_is_used;

int file_or_stdin_read(struct buf *out, const char **path, size_t max, struct error *error)
{
    if (!streq(*path, "-"))
        return file_read(out, *path, max, error);
    *path = "stdin";
    stdin_is_used = true;
    return file_read_fd(out, STDIN_FILENO, *path, max, error);
}

json_t *object_parse(struct str text, const char *name, struct error *error)
{
    CLEANUP(yaml_free_pointer) struct yaml *yaml = yaml_parse(text, name, error);

    if (!yaml)
        return NULL;

    json_t *object = yaml_count(yaml) == 1 ? yaml_document(yaml, 0) : NULL;
    if (!json_is_object(object)) {
        error_set(error, "%s must hold one object, such as {key: value}", name);
        return NULL;
    }
    return json_incref(object);
}

int token_read(struct buf *out, const char *path, struct error *error)
{
    AUTO_BUF content = {.secret = true};

    if (file_or_stdin_read(&content, &path, MAX_TOKEN_BYTES, error) < 0)
        return -1;
    if (memchr(buf_str(&content).ptr, '\0', content.len))
        return error_set(error, "%s holds a NUL byte, as UTF-16 does; save it as UTF-8", path);
    token_put(out, buf_str(&content).ptr);
    return out->len ? 0 : error_set(error, "%s holds no token", path);
}

/* In steps, since a signal may come just before a wait begins. False once interrupted. */
static bool await_input(int fd)
{
    while (!session_interrupted() &&
           poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, 200) == 0)
        continue;
    return !session_interrupted();
}

/* Shows a question, and reads the line that is typed. An interruption leaves it empty. */
static void ask_line(struct buf *line, int terminal, struct buf *question)
{
    char c = '\0';

    emit(stderr, question);
    while (await_input(terminal) && read(terminal, &c, 1) == 1 && c != '\n')
        buf_putc(line, c);
    if (session_interrupted())
        buf_truncate(line, 0);
    if (c != '\n')
        fputc('\n', stderr);
}

/* Not getpass(), which takes Ctrl-C for a part of the token. */
int token_ask(struct buf *out, struct error *error)
{
    AUTO_BUF question = {0};
    AUTO_BUF line = {.secret = true};
    struct termios usual, hidden;

    if (tcgetattr(STDIN_FILENO, &usual) < 0)
        return error_errno(error, "cannot hide what is typed");
    hidden = usual;
    hidden.c_lflag = (hidden.c_lflag & ~(tcflag_t)ECHO) | ECHONL;
    buf_puts(&question, "Token (empty for none): ");
    session_catch_signals();
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &hidden);
    ask_line(&line, STDIN_FILENO, &question);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &usual);
    token_put(out, buf_str(&line).ptr);
    return session_interrupted() ? error_set(error, "interrupted") : 0;
}

int confirm(struct session *session, const char *format, ...)
{
    AUTO_BUF question = {0};
    AUTO_BUF answer = {0};
    va_list args;

    if (flag_given(session, "yes"))
        return 0;
    va_start(args, format);
    text_format_safe(&question, format, args);
    va_end(args);

    /* A manifest may have come through stdin, while someone is watching. */
    AUTO_FD terminal = stdin_is_used && isatty(STDERR_FILENO)
                           ? open("/dev/tty", O_RDONLY | O_CLOEXEC)
                           : fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);

    if (!isatty(terminal)) {
        error_set(&session->error, "there is no terminal to ask: %s", question.ptr);
        return hint(session, "add --yes to agree");
    }
    buf_puts(&question, " [y/N] ");
    ask_line(&answer, terminal, &question);
    buf_truncate(&answer, strcspn(buf_str(&answer).ptr, " \r"));
    if (strcasecmp(buf_str(&answer).ptr, "y") == 0 || strcasecmp(buf_str(&answer).ptr, "yes") == 0)
        return 0;
    return error_set(&session->error, "not confirmed, so nothing was changed");
}
