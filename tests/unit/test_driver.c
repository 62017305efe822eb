/* Each driver here is a line of shell. It runs in the test's own folder, with its verb in $1. */
#include "base/clock.h"
#include "base/file.h"
#include "targets/driver.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <setjmp.h>
#include <signal.h>
#include <sodium.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define SUCCEED "echo '{\"outcome\":\"succeeded\"}'"
#define OUTCOME CLEANUP(outcome_free) struct outcome
/* Starts a process that writes its PID to NAME once it is set up, and waits for that. */
#define LINGER(wrapper, name)                                                                      \
    "(" wrapper " sh -c 'echo $$ >" name "; exec sleep 100' &);"                                   \
    "until [ -s " name " ]; do sleep 0.01; done;"
#define LINGER_BEFORE_INPUT LINGER("", "plain") LINGER("setsid", "detached")
#define LINGER_AFTER_INPUT LINGER("env -i", "bare") LINGER("setsid env -i", "hidden")
#define LINGER_EVERY_WAY LINGER_BEFORE_INPUT "cat >/dev/null;" LINGER_AFTER_INPUT

enum {
    PATIENCE_SECONDS = 60
};

static const char *const lingerers[] = {"plain", "bare", "detached", "hidden"};

static struct target *shell(const char *script, int timeout_seconds, const char *run_folder)
{
    const char *const command[] = {"sh", "-c", script, "driver", NULL};

    return driver_new(&(struct driver_options){command, timeout_seconds, 1, run_folder});
}

/* The input is larger than a pipe. */
static struct outcome call_driver(struct target *driver, enum verb verb)
{
    AUTO_FREE char *padding = xasprintf("%*s", 300000, "");
    json_auto_t *document = json_pack("{s{ss}s{ss}ss}", "operation", "id", "op-1", "resource",
                                      "uid", "uid-1", "state", padding);
    struct outcome outcome = {0};

    driver->call(driver, &(struct call){verb, document, NULL}, &outcome);
    return outcome;
}

static struct outcome call_once(struct target *driver, enum verb verb)
{
    struct outcome outcome = call_driver(driver, verb);

    driver->free(driver);
    return outcome;
}

static struct outcome run(const char *script, enum verb verb)
{
    return call_once(shell(script, PATIENCE_SECONDS, "run"), verb);
}

static void check_succeeds(const char *script)
{
    OUTCOME outcome = run(script, VERB_APPLY);

    if (outcome.verdict != VERDICT_SUCCEEDED)
        fail_msg("%s: %s", script, outcome.message);
}

static void check_reason(const struct outcome *outcome, enum verdict verdict, const char *code,
                         const char *hint)
{
    assert_int_equal(outcome->verdict, verdict);
    assert_string_equal(outcome->code, code);
    if (!strstr(outcome->message, hint))
        fail_msg("\"%s\" lacks \"%s\"", outcome->message, hint);
}

/* Waits for the file. */
static pid_t pid_in(const char *name)
{
    int64_t deadline = clock_steady() + (int64_t)PATIENCE_SECONDS * 1000;
    AUTO_BUF text = {0};
    struct error error;

    while (file_read(&text, name, 32, &error) < 0 || text.len == 0) {
        assert_true(clock_steady() < deadline);
        usleep(5000);
    }
    return (pid_t)strtol(text.ptr, NULL, 10);
}

static bool is_alive(const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/cwd", pid_in(name));

    return access(path, F_OK) == 0;
}

static void check_lingerers(bool alive)
{
    for (size_t i = 0; i < COUNT(lingerers); i++)
        if (is_alive(lingerers[i]) != alive)
            fail_msg("%s is %s", lingerers[i], alive ? "dead" : "alive");
}

static void a_verdict_carries_all_that_the_driver_said(void **state)
{
    OUTCOME outcome = run("printf '{\"outcome\":\"failed\",\"effect\":\"partial\",\"state\":null,"
                          "\"observed\":{\"verb\":\"%s\"},\"error\":{\"code\":\"full\","
                          "\"message\":\"%900s\"},\"output\":' $1 end; cat; echo }",
                          VERB_RECONCILE);

    (void)state;
    check_reason(&outcome, VERDICT_FAILED, "full", "end");
    assert_int_equal(outcome.effect, EFFECT_PARTIAL);
    assert_true(json_is_null(outcome.state));
    assert_string_equal(json_get_text(outcome.observed, "verb"), "reconcile");
    assert_int_equal(strlen(json_get_text(outcome.output, "state")), 300000);
}

static void what_a_driver_leaves_out_has_a_default(void **state)
{
    OUTCOME failed = run("echo '{\"outcome\":\"failed\",\"effect\":\"none\"}'", VERB_APPLY);
    OUTCOME unknown = run("echo '{\"outcome\":\"unknown\",\"state\":1}'", VERB_APPLY);
    OUTCOME retry = run("echo '{\"outcome\":\"retry\",\"state\":2}'", VERB_RECONCILE);
    OUTCOME seen = run("echo '{\"observed\":{}}'", VERB_OBSERVE);

    (void)state;
    check_reason(&failed, VERDICT_FAILED, "driver_failed", "no reason");
    assert_null(failed.state);
    check_reason(&unknown, VERDICT_UNKNOWN, "outcome_unknown", "does not know");
    assert_true(json_number_value(unknown.state) == 1);
    assert_int_equal(retry.verdict, VERDICT_RETRY);
    assert_true(json_number_value(retry.state) == 2);
    assert_int_equal(seen.verdict, VERDICT_SUCCEEDED);
    assert_true(seen.observed && !seen.output);
}

static void an_invalid_answer_is_unknown_and_is_not_quoted(void **state)
{
    static const struct {
        enum verb verb;
        const char *answer, *hint;
    } cases[] = {
        {VERB_APPLY, "", "printed nothing"},
        {VERB_APPLY, "RAW", "line 1, column 3"},
        {VERB_APPLY, "{\"outcome\":\"succeeded\"} RAW", "more after the end"},
        {VERB_APPLY, "[\"RAW\"]", "must be an object, not an array"},
        {VERB_APPLY, "{}", "\"outcome\" must be"},
        {VERB_APPLY, "{\"outcome\":\"RAW\"}", "\"outcome\" must be"},
        {VERB_APPLY, "{\"outcome\":\"succeeded\",\"RAW\":1,\"state\":1}", "unknown field"},
        {VERB_APPLY, "{\"outcome\":\"unsent\"}", "\"outcome\" must be"},
        {VERB_APPLY, "{\"outcome\":\"retry\"}", "only reconcile"},
        {VERB_APPLY, "{\"outcome\":\"failed\"}", "\"effect\""},
        {VERB_APPLY, "{\"outcome\":\"failed\",\"effect\":\"complete\"}", "\"effect\""},
        {VERB_APPLY, "{\"outcome\":\"succeeded\",\"observed\":\"RAW\"}", "not a string"},
        {VERB_APPLY, "{\"outcome\":\"succeeded\",\"output\":null}", "not null"},
        {VERB_APPLY, "{\"outcome\":\"unknown\",\"error\":\"RAW\"}", "\"error\" must be an object"},
        {VERB_APPLY, "{\"outcome\":\"unknown\",\"error\":{\"code\":1}}", "must be a string"},
        {VERB_OBSERVE, "{\"observed\":{},\"state\":1}", "only \"observed\", \"output\""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *script = xasprintf("printf %%s '%s'", cases[i].answer);
        OUTCOME outcome = run(script, cases[i].verb);

        check_reason(&outcome, VERDICT_UNKNOWN, "driver_invalid_answer", cases[i].hint);
        assert_null(strstr(outcome.message, "RAW"));
        assert_true(!outcome.state && !outcome.observed && !outcome.output);
    }
}

static void an_answer_counts_only_after_a_clean_exit(void **state)
{
    OUTCOME exited = run(SUCCEED "; exit 127", VERB_APPLY);
    OUTCOME killed = run(SUCCEED "; kill -TERM $$", VERB_APPLY);
    OUTCOME flooded = run("yes", VERB_APPLY);
    OUTCOME late = call_once(shell(SUCCEED "; exec sleep 100 <&- >&- 2>&-", 1, "run"), VERB_APPLY);

    (void)state;
    check_reason(&exited, VERDICT_UNKNOWN, "driver_crashed", "status 127");
    check_reason(&killed, VERDICT_UNKNOWN, "driver_crashed", "signal 15");
    check_reason(&flooded, VERDICT_UNKNOWN, "driver_invalid_answer", "8 MiB");
    check_reason(&late, VERDICT_UNKNOWN, "driver_timeout", "1 s");
}

static void a_driver_that_never_started_is_unsent(void **state)
{
    static const char *const cases[][2] = {
        {"./missing", "No such file"}, {"not-on-the-path", "No such file"}, {"/", "denied"}};

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        const char *const command[] = {cases[i][0], NULL};
        OUTCOME outcome =
            call_once(driver_new(&(struct driver_options){command, 1, 1, "run"}), VERB_APPLY);

        check_reason(&outcome, VERDICT_UNSENT, "driver_unavailable", cases[i][1]);
    }
    OUTCOME unrecorded = call_once(shell("touch ran", 1, "/dev/null/run"), VERB_APPLY);
    check_reason(&unrecorded, VERDICT_UNSENT, "driver_unavailable", "Not a directory");
    assert_int_equal(access("ran", F_OK), -1);
}

static void no_order_of_reading_and_writing_blocks(void **state)
{
    (void)state;
    check_succeeds(SUCCEED);
    check_succeeds("exec <&-; printf %1000000s; " SUCCEED);
    check_succeeds("printf %1000000s; yes '' | head -c 1000000 >&2; cat >/dev/null; " SUCCEED);
    check_succeeds("yes '' >&2 & " SUCCEED);
}

static void a_verdict_neither_waits_for_children_nor_ends_them(void **state)
{
    (void)state;
    check_succeeds(LINGER("", "daemon") SUCCEED);
    OUTCOME next = run("exit 1", VERB_RECONCILE);
    assert_true(is_alive("daemon"));
    kill(pid_in("daemon"), SIGKILL);
}

static void a_driver_inherits_no_signal_state_and_no_descriptor(void **state)
{
    AUTO_FD stray = fcntl(STDERR_FILENO, F_DUPFD, 100);
    AUTO_FREE char *script = xasprintf("[ ! -e /proc/$$/fd/%d ] && " SUCCEED, stray);
    /* No shell, which would reset some of them. */
    const char *const command[] = {
        "awk",
        "BEGIN { while ((getline < \"/proc/self/status\") > 0) clean += /^Sig(Blk|Ign):.0+$/;"
        "        if (clean == 2) print \"{}\" }",
        NULL};

    (void)state;
    check_succeeds(script);
    check_succeeds("[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ] && " SUCCEED);
    OUTCOME outcome = call_once(
        driver_new(&(struct driver_options){command, PATIENCE_SECONDS, 1, "run"}), VERB_OBSERVE);
    assert_int_equal(outcome.verdict, VERDICT_SUCCEEDED);
}

static void a_call_without_a_verdict_leaves_no_process(void **state)
{
    OUTCOME outcome = run(LINGER_EVERY_WAY "exit 1", VERB_APPLY);

    (void)state;
    check_reason(&outcome, VERDICT_UNKNOWN, "driver_crashed", "status 1");
    check_lingerers(false);
}

/* Leaves what a Host does when it is killed during a call, whose first process then exits. */
static void abandon_call(void)
{
    pid_t host = fork();

    if (host == 0) {
        run(LINGER_EVERY_WAY "kill -KILL $PPID", VERB_APPLY);
        _exit(1);
    }
    assert_int_equal(waitpid(host, NULL, 0), host);
    check_lingerers(true);
}

static void the_next_call_first_ends_what_a_dead_host_left(void **state)
{
    (void)state;
    abandon_call();
    check_succeeds("for name in plain bare detached hidden; do"
                   "  [ -e /proc/$(cat $name)/cwd ] && exit 1; done; " SUCCEED);
}

static void only_a_change_from_the_same_folder_ends_them(void **state)
{
    (void)state;
    abandon_call();
    OUTCOME copying = run("cp -a run copy && echo {}", VERB_OBSERVE);
    OUTCOME copy = call_once(shell(SUCCEED, PATIENCE_SECONDS, "copy"), VERB_RECONCILE);
    assert_true(copying.verdict == VERDICT_SUCCEEDED && copy.verdict == VERDICT_SUCCEEDED);
    check_lingerers(true);

    assert_int_equal(rename("run", "moved"), 0);
    OUTCOME moved = call_once(shell(SUCCEED, PATIENCE_SECONDS, "moved"), VERB_RECONCILE);
    check_lingerers(false);
}

static void nothing_starts_while_an_earlier_process_cannot_be_killed(void **state)
{
    const uid_t nobody = 65534;

    (void)state;
    if (geteuid() != 0)
        skip();
    abandon_call();
    assert_int_equal(chmod(".", 0777) | chmod("run", 0777) | chmod("run/uid-1", 0666), 0);

    assert_int_equal(setresuid(nobody, nobody, 0), 0);
    OUTCOME outcome = run("touch ran; " SUCCEED, VERB_RECONCILE);
    assert_int_equal(setresuid(0, 0, 0), 0);
    check_reason(&outcome, VERDICT_UNKNOWN, "driver_still_running", "cannot be killed");
    assert_int_equal(access("ran", F_OK), -1);

    check_succeeds(SUCCEED);
    check_lingerers(false);
}

struct background {
    pthread_t thread;
    struct target *driver;
    struct outcome outcome;
};

static void *call_in_background(void *context)
{
    struct background *call = context;

    call->outcome = call_driver(call->driver, VERB_APPLY);
    return NULL;
}

static void start_lingering(struct background *call)
{
    *call = (struct background){.driver = shell(LINGER_EVERY_WAY "sleep 100", 100, "run")};
    assert_int_equal(pthread_create(&call->thread, NULL, call_in_background, call), 0);
    pid_in("hidden");
}

static void a_new_call_ends_one_still_under_way(void **state)
{
    struct background call;

    (void)state;
    start_lingering(&call);
    check_succeeds(SUCCEED);
    check_lingerers(false);
    pthread_join(call.thread, NULL);
    check_reason(&call.outcome, VERDICT_UNKNOWN, "driver_crashed", "signal 9");
    outcome_free(&call.outcome);
    call.driver->free(call.driver);
}

static void cancel_ends_present_and_future_calls(void **state)
{
    struct background call;
    struct error error;

    (void)state;
    start_lingering(&call);
    call.driver->cancel(call.driver);
    pthread_join(call.thread, NULL);
    check_reason(&call.outcome, VERDICT_UNKNOWN, "driver_cancelled", "stopping");
    outcome_free(&call.outcome);
    check_lingerers(false);

    assert_null(driver_describe(call.driver, &error));
    assert_non_null(strstr(error.message, "not be started"));
    OUTCOME future = call_once(call.driver, VERB_APPLY);
    check_reason(&future, VERDICT_UNSENT, "driver_unavailable", "stopping");
}

static json_t *describe(const char *script, struct error *error)
{
    struct target *driver = shell(script, 1, "run");
    json_t *forms = driver_describe(driver, error);

    driver->free(driver);
    return forms;
}

static void describe_gives_the_forms_or_the_cause(void **state)
{
    struct error error;
    json_auto_t *forms = describe("[ $1 = describe ] && echo \"{\\\"forms\\\":[$(cat)]}\"", &error);

    (void)state;
    assert_true(json_is_object(json_array_get(forms, 0)));
    assert_null(describe("echo '{\"forms\":{}}'", &error));
    assert_non_null(strstr(error.message, "\"forms\" must be an array"));
    assert_null(describe("exit 3", &error));
    assert_non_null(strstr(error.message, "describe exited with status 3"));
}

static int enter_folder(void **state)
{
    char *folder = xasprintf("%s/tako-driver-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);

    *state = folder;
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

/* Every test also shows that calls leave no record and no child to reap. */
static int leave_folder(void **state)
{
    AUTO_FREE char *folder = *state;
    bool tidy = access("run/uid-1", F_OK) < 0 && waitpid(-1, NULL, WNOHANG) < 0;

    return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0 && tidy ? 0 : -1;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_folder, leave_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_verdict_carries_all_that_the_driver_said),
        TEST(what_a_driver_leaves_out_has_a_default),
        TEST(an_invalid_answer_is_unknown_and_is_not_quoted),
        TEST(an_answer_counts_only_after_a_clean_exit),
        TEST(a_driver_that_never_started_is_unsent),
        TEST(no_order_of_reading_and_writing_blocks),
        TEST(a_verdict_neither_waits_for_children_nor_ends_them),
        TEST(a_driver_inherits_no_signal_state_and_no_descriptor),
        TEST(a_call_without_a_verdict_leaves_no_process),
        TEST(the_next_call_first_ends_what_a_dead_host_left),
        TEST(only_a_change_from_the_same_folder_ends_them),
        TEST(nothing_starts_while_an_earlier_process_cannot_be_killed),
        TEST(a_new_call_ends_one_still_under_way),
        TEST(cancel_ends_present_and_future_calls),
        TEST(describe_gives_the_forms_or_the_cause),
    };
    sigset_t blocked;

    /* As in the Host. */
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    return sodium_init() < 0 || cmocka_run_group_tests(tests, NULL, NULL);
}
