/*
 * 1. Only a valid answer from a process that exited with 0 is a verdict. Whatever else happens
 *    once the process has started leaves the effect unknown.
 * 2. A call without a verdict leaves no process behind: it ends them itself, or leaves its record,
 *    and the Resource's next `apply` or `reconcile` starts only once it has ended them.
 * 3. What a call with a verdict leaves running is the driver's business.
 */
#include "targets/driver.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"
#include "targets/driver_answer.h"
#include "targets/driver_log.h"
#include "targets/process.h"
#include "targets/process_mark.h"
#include "targets/process_record.h"
#include "targets/redact.h"
#include "targets/script_fault.h"

#include <assert.h>
#include <signal.h>
#include <sodium.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/param.h>
#include <sys/stat.h>

enum {
    DESCRIBE_SECONDS = 10,
    OBSERVE_SECONDS = 60, /* at most: the others wait for one that hangs */
    MAX_ANSWER_MIB = 8,
};

struct driver {
    struct target target;
    struct pool strings;
    const char **command;
    size_t words;
    const char *run_folder;
    int timeout_seconds;
    atomic_bool cancelled;
    int cancel_fd; /* wakes the calls under way */
};

/* One process of the driver. */
struct run {
    struct driver *driver;
    const char *verb;
    const struct call *call; /* NULL for `describe` */
    uint64_t mark;
    struct outcome *outcome; /* also says why `describe` failed */
    json_t *forms;           /* what `describe` gave */
};

static int timeout_of(const struct run *run)
{
    int seconds = run->driver->timeout_seconds;

    if (!run->call)
        return DESCRIBE_SECONDS;
    return run->call->verb == VERB_OBSERVE ? MIN(seconds, OBSERVE_SECONDS) : seconds;
}

static void explain_end(const struct run *run, enum process_end end, int status, int seconds)
{
    const char *code = "driver_crashed";
    struct error how;

    switch (end) {
    case PROCESS_EXITED:
        /* Under `#!/usr/bin/env`, a script with CRLF does start, and env fails. */
        error_set(&how, "exited with status %d; %s", status,
                  script_fault(run->driver->command[0]) ?: "a verdict needs status 0");
        break;
    case PROCESS_KILLED:
        error_set(&how, "was ended by signal %d (%s)", status, sigdescr_np(status) ?: "real-time");
        break;
    case PROCESS_LOST:
        error_set(&how, "could not be watched: %s", strerrordesc_np(status));
        break;
    case PROCESS_TIMED_OUT:
        code = "driver_timeout";
        error_set(&how, "was killed at its timeout of %d s", seconds);
        break;
    case PROCESS_CANCELLED:
        code = "driver_cancelled";
        error_set(&how, "was killed because the Host is stopping");
        break;
    case PROCESS_OVERFLOWED:
        code = "driver_invalid_answer";
        error_set(&how, "printed more than the limit of %d MiB on stdout", MAX_ANSWER_MIB);
        break;
    }
    outcome_explain(run->outcome, VERDICT_UNKNOWN, code, "the driver's %s %s", run->verb,
                    how.message);
}

static int read_answer(struct run *run, struct str text, struct error *error)
{
    if (text.len == 0)
        return error_set(error, "it printed nothing on stdout");

    json_auto_t *answer = json_parse(text, JSON_WRAPPED, error);
    if (!answer)
        return error_prefix(error, "stdout must hold one JSON document and nothing else");
    if (run->call)
        return answer_read(run->outcome, answer, run->call->verb, error);
    run->forms = answer_read_forms(answer, error);
    if (!run->forms)
        return -1;
    run->outcome->verdict = VERDICT_SUCCEEDED;
    return 0;
}

/* What the call's document has at `pointer`, if it is a string. */
static const char *call_text(const struct call *call, const char *pointer)
{
    return call ? json_string_value(json_pointer_get(call->document, pointer)) : NULL;
}

static void converse(struct run *run, struct process *process)
{
    const struct call *call = run->call;
    int seconds = timeout_of(run);
    AUTO_BUF input = {.secret = true};
    AUTO_BUF output = {.secret = true};
    struct error error;

    if (call)
        json_write(&input, call->document);
    else
        buf_puts(&input, "{}");
    buf_putc(&input, '\n');

    struct driver_log log = {
        .driver = run->driver->target.name,
        .verb = run->verb,
        .operation = call_text(call, "/operation/id"),
        .resource = call_text(call, "/resource/uid"),
        .secrets = call ? call->secrets : NULL,
    };
    struct exchange exchange = {
        .input = buf_str(&input),
        .output = &output,
        .max_output = (size_t)MAX_ANSWER_MIB << 20,
        .on_stderr = driver_log_add,
        .context = &log,
        .deadline = clock_steady() + (int64_t)seconds * 1000,
        .cancel_fd = run->driver->cancel_fd,
    };
    enum process_end end = process_exchange(process, &exchange);

    driver_log_end(&log, end != PROCESS_EXITED);
    if (end != PROCESS_EXITED || exchange.status != 0)
        explain_end(run, end, exchange.status, seconds);
    else if (read_answer(run, buf_str(&output), &error) < 0)
        outcome_explain(run->outcome, VERDICT_UNKNOWN, "driver_invalid_answer",
                        "the driver's answer to %s is invalid: %s", run->verb, error.message);
}

static int start(const struct run *run, struct process *process, struct error *error)
{
    const struct driver *driver = run->driver;
    AUTO_FREE const char **argv = xcalloc(driver->words + 2, sizeof *argv);

    if (driver->cancelled)
        return error_set(error, "the Host is stopping");
    memcpy(argv, driver->command, driver->words * sizeof *argv);
    argv[driver->words] = run->verb;
    return process_start(process, argv, run->mark, error);
}

static void explain_unsent(struct outcome *outcome, const struct error *error)
{
    outcome_explain(outcome, VERDICT_UNSENT, "driver_unavailable",
                    "the driver could not be started: %s", error->message);
}

/* Sets the outcome. Returns -1 if it leaves processes that should have ended. */
static int execute(struct run *run)
{
    struct process process;
    struct error error;
    int result = 0;

    if (start(run, &process, &error) < 0) {
        explain_unsent(run->outcome, &error);
        return 0;
    }
    converse(run, &process);
    if (run->outcome->verdict == VERDICT_UNKNOWN) {
        process_kill(&process);
        result = mark_end_processes(run->mark, &error);
    }
    if (result < 0)
        log_warn("a driver's processes did not end", "driver", run->driver->target.name, "error",
                 error.message);
    process_release(&process);
    return result;
}

/* For the verbs that change nothing, whose processes no later call waits for. */
static void execute_unrecorded(struct run *run)
{
    uint64_t random;

    randombytes_buf(&random, sizeof random);
    run->mark = mark_of(random);
    execute(run);
}

static void execute_recorded(struct run *run)
{
    const char *uid = call_text(run->call, "/resource/uid");
    struct record record;
    struct error error;

    assert(is_name(str_of(uid)));
    switch (record_take(&record, run->driver->run_folder, uid, &error)) {
    case RECORD_TAKEN:
        run->mark = record.mark;
        record_release(&record, execute(run) < 0);
        break;
    case RECORD_UNWRITABLE:
        explain_unsent(run->outcome, &error);
        break;
    case RECORD_OCCUPIED:
        outcome_explain(run->outcome, VERDICT_UNKNOWN, "driver_still_running",
                        "an earlier call of the driver may still be running: %s", error.message);
        break;
    }
}

static void driver_call(struct target *target, const struct call *call, struct outcome *outcome)
{
    struct run run = {
        .driver = CONTAINER(target, struct driver, target),
        .verb = verb_names[call->verb],
        .call = call,
        .outcome = outcome,
    };

    if (call->verb == VERB_OBSERVE)
        execute_unrecorded(&run);
    else
        execute_recorded(&run);
    redact_outcome(outcome, call->secrets);
}

json_t *driver_describe(struct target *driver, struct error *error)
{
    CLEANUP(outcome_free) struct outcome outcome = {0};
    struct run run = {
        .driver = CONTAINER(driver, struct driver, target),
        .verb = "describe",
        .outcome = &outcome,
    };

    execute_unrecorded(&run);
    if (!run.forms)
        error_set(error, "%s", outcome.message);
    return run.forms;
}

static void driver_cancel(struct target *target)
{
    struct driver *driver = CONTAINER(target, struct driver, target);

    driver->cancelled = true;
    eventfd_write(driver->cancel_fd, 1);
}

static void driver_free(struct target *target)
{
    struct driver *driver = CONTAINER(target, struct driver, target);

    close_pointer(&driver->cancel_fd);
    pool_free(&driver->strings);
    free(driver->command);
    free(driver);
}

/* The executable, and the script if it runs one. Other arguments may be private. */
static char *name_of(const char *const *command)
{
    struct stat status;

    for (const char *const *word = command + 1; *word; word++)
        if (stat(*word, &status) == 0 && S_ISREG(status.st_mode))
            return xasprintf("%s %s", command[0], *word);
    return xstrdup(command[0]);
}

struct target *driver_new(const struct driver_options *options)
{
    struct driver *driver = xcalloc(1, sizeof *driver);
    AUTO_FREE char *name = name_of(options->command);

    while (options->command[driver->words])
        driver->words++;
    driver->command = xcalloc(driver->words, sizeof *driver->command);
    for (size_t i = 0; i < driver->words; i++)
        driver->command[i] = pool_text(&driver->strings, options->command[i]);
    driver->run_folder = pool_text(&driver->strings, options->run_folder);
    driver->timeout_seconds = options->timeout_seconds;
    driver->cancel_fd = eventfd(0, EFD_CLOEXEC);
    driver->target = (struct target){
        .name = pool_text(&driver->strings, name),
        .concurrency = options->concurrency,
        .call = driver_call,
        .cancel = driver_cancel,
        .free = driver_free,
    };
    /* Whoever started the Host may have left SIGCHLD ignored, which discards exit statuses. */
    signal(SIGCHLD, SIG_DFL);
    return &driver->target;
}
