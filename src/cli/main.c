#include "cli/output.h"

#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

/* The journal or a socket would get a closed stream's number, and then its output. */
static void fill_closed_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", fd ? O_RDONLY : O_WRONLY) < 0)
            exit(EXIT_FAILURE);
}

static int run(struct session *session, char **words)
{
    AUTO_BUF group = {0};

    if (arguments_parse(session, &group, words) < 0)
        return -1;
    if (!session->command)
        help_group(buf_str(&group).ptr);
    else if (flag_given(session, "help"))
        help_command(session->command);
    else
        return session->command->run(session);
    return 0;
}

int main(int count, char **words)
{
    struct session session = {.failure_status = EXIT_FAILURE};

    fill_closed_streams();
    json_wipe_on_free();
    setlocale(LC_CTYPE, "C.UTF-8"); /* for the width of characters in tables */

    int status = run(&session, words + (count > 0));

    progress_clear();
    if (status >= 0 && (fflush(stdout) != 0 || ferror(stdout)))
        status = error_errno(&session.error, "cannot write the output");
    if (status < 0) {
        session_report(&session);
        status = session_interrupted() ? EXIT_INTERRUPTED : session.failure_status;
    }
    session_end(&session);
    return status;
}
