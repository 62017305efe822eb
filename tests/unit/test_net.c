/* The loop, and HTTP/1.1 over a pair of sockets. cmocka's checks stay off the loop's thread. */
#include "json_check.h"
#include "net/message.h"
#include "net/spool.h"

#include <signal.h>
#include <unistd.h>

static unsigned seed = 1;

static size_t random_below(size_t bound)
{
    return (size_t)rand_r(&seed) % bound;
}

struct reading {
    struct str wire;
    size_t step; /* bytes a write */
    int fd;
    int result;
    struct buf seen;
};

static void dribble(void *argument)
{
    struct reading *reading = argument;
    struct stream *stream = stream_new(reading->fd);

    for (size_t at = 0, len; at < reading->wire.len; at += len) {
        len = reading->wire.len - at < reading->step ? reading->wire.len - at : reading->step;
        stream_send(stream, (struct str){reading->wire.ptr + at, len});
        fiber_yield();
    }
    stream_free(stream);
}

/* Writes down each request as "METHOD TARGET [X] BODY;", until one fails. */
static void read_requests(void *argument)
{
    struct reading *reading = argument;
    int ends[2];

    socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends);
    reading->fd = ends[1];
    struct stream *stream = stream_new(ends[0]);
    struct fiber *writer = fiber_fork(dribble, reading);

    for (reading->result = 0; reading->result == 0;) {
        AUTO_INCOMING request = {0};

        if ((reading->result = incoming_read_request(&request, stream)))
            break;
        struct str x = incoming_header(&request, "x");
        buf_printf(&reading->seen, "%s %s [%s] ", request.method, request.target.ptr,
                   x.ptr ? x.ptr : "");
        reading->result = incoming_collect(&request, &reading->seen, 1000);
        buf_puts(&reading->seen, reading->result ? "!" : ";");
    }
    stream_free(stream);
    fiber_join(writer);
}

#define POST "POST / HTTP/1.1\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

static void requests_read_the_same_however_they_are_cut(void **state)
{
    const struct {
        struct str wire;
        const char *seen;
        int result;
    } cases[] = {
        {STR("GET /a?b HTTP/1.1\r\nX: \t1 2 \r\n\r\nPUT * HTTP/1.0\r\n\r\n"),
         "GET /a?b [1 2] ;PUT * [] ;", -1},
        {STR(POST "content-length: 3\r\n\r\nabc" POST "\r\n"), "POST / [] abc;POST / [] ;", -1},
        {STR(CHUNKED "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n" POST "\r\n"),
         "POST / [] ab0123456789;POST / [] ;", -1},
        {STR(POST "Content-Length: 4\r\n\r\nabc"), "POST / [] abc!", -1},
        {STR(POST "Content-Length: 1001\r\n\r\n"), "POST / [] !", 1},
        {STR(CHUNKED "2\r\nab\r\n"), "POST / [] ab!", -1},
        {STR(CHUNKED "2\r\nabc\r\n0\r\n\r\n"), "POST / [] ab!", -1},
        {STR(CHUNKED "2\nab\r\n0\r\n\r\n"), "POST / [] !", -1},
        {STR(CHUNKED "0x2\r\nab\r\n0\r\n\r\n"), "POST / [] !", -1},
        {STR(CHUNKED "10000000000000002\r\nab\r\n0\r\n\r\n"), "POST / [] !", -1},
        {STR(POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\na"), "", 400},
        {STR(POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n"), "", 400},
        {STR(POST "Transfer-Encoding: chunked\r\nContent-Length: 1\r\n\r\n"), "", 400},
        {STR(POST "Transfer-Encoding: gzip, chunked\r\n\r\n"), "", 400},
        {STR("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n"), "", 400},
        {STR(POST "Content-Length: +1\r\n\r\na"), "", 400},
        {STR(POST "Content-Length : 1\r\n\r\na"), "", 400},
        {STR(POST "X: a\r\n b\r\n\r\n"), "", 400},
        {STR(POST "X: a\nY: b\r\n\r\n"), "", 400},
        {STR(POST "X: a\0b\r\n\r\n"), "", 400},
        {STR("GET  / HTTP/1.1\r\n\r\n"), "", 400},
        {STR("GET / HTTP/2.0\r\n\r\n"), "", 400},
        {STR("\r\n\r\n"), "", 400},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        for (size_t step = 1; step < 200; step *= 3) {
            struct reading reading = {cases[i].wire, .step = step};

            loop_call(read_requests, &reading);
            assert_string_equal(buf_str(&reading.seen).ptr, cases[i].seen);
            assert_int_equal(reading.result, cases[i].result);
            buf_free(&reading.seen);
        }
    }
}

static void a_bare_line_feed_is_malformed_before_a_head_is_too_large(void **state)
{
    (void)state;
    for (size_t size = 1; size <= MAX_HEAD_BYTES; size *= MAX_HEAD_BYTES) {
        AUTO_BUF wire = {0};

        buf_puts(&wire, POST);
        for (int i = 0; i <= MAX_HEADERS; i++)
            buf_puts(&wire, "a:\r\n");
        buf_printf(&wire, "b:\n\n%*s\r\n\r\n", (int)size, "");
        for (size_t step = 7; step < 8 * wire.len; step *= 8) {
            struct reading reading = {buf_str(&wire), .step = step};

            loop_call(read_requests, &reading);
            assert_int_equal(reading.result, 400);
        }
    }
}

enum {
    TIMERS = 500
};

static struct timer timers[TIMERS];
static int64_t last_fired;
static int fired, wanted, disorder;

static void note_fired(struct timer *timer)
{
    int64_t deadline = timer[0].place ? -1 : (timer - timers) % 97;

    disorder += deadline < last_fired;
    last_fired = deadline;
    fired++;
}

static void shuffle_timers(void *unused)
{
    (void)unused;
    for (size_t round = 0; round < (size_t)TIMERS * 4; round++) {
        struct timer *timer = &timers[random_below(TIMERS)];

        timer->fire = note_fired;
        timer_set(timer, random_below(4) ? (int64_t)random_below(97) : NEVER);
    }
    for (int i = 0; i < TIMERS; i++) {
        wanted += timers[i].place != 0;
        if (timers[i].place)
            timer_set(&timers[i], i % 97);
    }
    fiber_sleep(1);
}

static void timers_fire_once_and_in_order(void **state)
{
    (void)state;
    loop_call(shuffle_timers, NULL);
    assert_true(wanted > TIMERS / 2);
    assert_int_equal(fired, wanted);
    assert_int_equal(disorder, 0);
}

static struct waiters line;
static struct buf story;

static void wait_in_line(void *name)
{
    bool chosen = waiters_wait(&line, NEVER);

    buf_printf(&story, "%s%c", (char *)name, chosen ? '+' : '-');
}

static void tell_offloaded(void *unused)
{
    (void)unused;
    buf_puts(&story, "o");
}

static void join_child(void *unused)
{
    (void)unused;
    fiber_join(fiber_fork(wait_in_line, "child"));
    buf_puts(&story, fiber_sleep(NEVER) ? "slept" : "cancelled");
    offload(tell_offloaded, NULL);
}

static void play(void *unused)
{
    struct fiber *a = fiber_fork(wait_in_line, "a"), *b = fiber_fork(wait_in_line, "b");
    struct fiber *c = fiber_fork(wait_in_line, "c"), *parent = fiber_fork(join_child, NULL);

    (void)unused;
    fiber_sleep(1);
    fiber_wake(a);
    fiber_cancel(b);
    fiber_join(b);
    waiters_wake_one(&line);
    waiters_wake_one(&line);
    fiber_join(a);
    fiber_join(c);
    fiber_cancel(parent);
    fiber_join(parent);
}

static void waits_end_in_turn_or_by_cancellation(void **state)
{
    (void)state;
    loop_call(play, NULL);
    assert_string_equal(story.ptr, "b-a+c+child-cancelledo");
    buf_free(&story);
}

static int64_t burst_began;

/* It outlasts all that went before, and so the round of the others, however slow the machine. */
static void work_hard(void *name)
{
    fiber_defer();
    buf_puts(&story, name);
    for (int64_t until = 2 * clock_steady_us() - burst_began; clock_steady_us() <= until;)
        ;
}

static void serve_through_a_burst(void *unused)
{
    (void)unused;
    burst_began = clock_steady_us();
    struct fiber *burst[] = {fiber_fork(work_hard, "a"), fiber_fork(work_hard, "b"),
                             fiber_fork(work_hard, "c")};

    for (int turn = 0; turn < 4; turn++) {
        fiber_yield();
        buf_puts(&story, ".");
    }
    for (size_t i = 0; i < COUNT(burst); i++)
        fiber_join(burst[i]);
}

static void deferred_work_takes_turns_with_the_rest(void **state)
{
    (void)state;
    loop_call(serve_through_a_burst, NULL);
    assert_string_equal(story.ptr, ".a.b.c.");
    buf_free(&story);
}

static void a_spool_gives_back_what_it_was_given(void **state)
{
    struct spool spool = SPOOL_INIT;
    AUTO_BUF given = {0};
    AUTO_BUF taken = {0};
    AUTO_BUF piece = {0};
    bool overflowed = false;

    (void)state;
    spools_use_folder(".");
    for (int round = 0; round < 400 || !spool_is_empty(&spool); round++) {
        if (round < 400 && (spool_is_empty(&spool) || random_below(8))) {
            size_t len = 1 + random_below(60000);

            memset(buf_reserve(&given, len), round, len);
            assert_int_equal(spool_put(&spool, (struct str){given.ptr + given.len, len}), 0);
            buf_grew(&given, len);
        } else {
            assert_int_equal(spool_take(&spool, &piece), 0);
            buf_put(&taken, buf_str(&piece));
        }
        overflowed |= spool.file >= 0;
    }
    assert_true(overflowed);
    assert_true(str_equal(buf_str(&given), buf_str(&taken)));
    spool_free(&spool);
}

static int start(void **state)
{
    struct error error;

    (void)state;
    signal(SIGPIPE, SIG_IGN);
    return loop_start(&error);
}

static int stop(void **state)
{
    (void)state;
    loop_stop();
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(requests_read_the_same_however_they_are_cut),
        cmocka_unit_test(a_bare_line_feed_is_malformed_before_a_head_is_too_large),
        cmocka_unit_test(timers_fire_once_and_in_order),
        cmocka_unit_test(waits_end_in_turn_or_by_cancellation),
        cmocka_unit_test(deferred_work_takes_turns_with_the_rest),
        cmocka_unit_test(a_spool_gives_back_what_it_was_given),
    };

    return cmocka_run_group_tests(tests, start, stop);
}
