/*
 * HTTP/1.1, as the gateway passes it on. An input is a run of requests, or else of responses. It
 * reads the same however it is cut, and what is passed on is passed on again unchanged.
 */
#include "fuzz.h"
#include "net/service.h"
#include "turns.h"

#define CHUNKED "Transfer-Encoding: chunked\r\n\r\n"

struct passage {
    struct str input;
    unsigned cuts;    /* for feed() */
    struct buf seen;  /* all that the reader learned */
    struct buf whole; /* the messages that ended, as they were passed on */
    size_t count;     /* of those */
};

void fuzz_start(void)
{
    seed(STR("GET /a?b HTTP/1.1\r\nHost: a\r\nX: \t1 2 \r\n\r\n\r\nPUT * HTTP/1.0\r\n\r\n"));
    seed(STR("POST / HTTP/1.1\r\nContent-Length: 3\r\nExpect: 100-continue\r\n\r\nabc"));
    seed(STR("POST / HTTP/1.1\r\n" CHUNKED "2;x=y\r\nab\r\nA\r\n0123456789\r\n0\r\nT: 1\r\n\r\n"));
    seed(STR("GET / HTTP/1.1\r\nConnection: x, Upgrade\r\nX: 1\r\nUpgrade: websocket\r\n\r\n"));
    seed(STR("HTTP/1.1 200 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\nbody"));
    seed(STR("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nTako-A: 1\r\n" CHUNKED
             "1\r\na\r\n0\r\n\r\nHTTP/1.1 304\r\nContent-Length: 1\r\n\r\n"
             "HTTP/1.0 404 \r\nConnection: close\r\n\r\nrest"));
}

static void note_head(struct buf *out, const struct incoming *message)
{
    buf_printf(out, "%s %s %u %lld %d%d%d%d\n", message->method ? message->method : "",
               message->target.ptr ? message->target.ptr : "", message->status,
               (long long)message->length, message->persistent, message->upgrade, message->expects,
               message->is_old);
    for (size_t i = 0; i < message->header_count; i++) {
        struct header header = message->headers[i];

        assert(header.name.len && strcspn(header.name.ptr, ": \t\r\n") == header.name.len);
        assert(strcspn(header.value.ptr, "\r\n") == header.value.len);
        buf_printf(out, "%s:%s\n", header.name.ptr, header.value.ptr);
    }
}

static int pass_on(struct incoming *message, struct stream *sink)
{
    struct outgoing copy = {.stream = sink, .status = message->status};
    AUTO_BUF body = {0};

    if (incoming_collect(message, &body, SIZE_MAX))
        return -1;
    if (message->method)
        outgoing_request(&copy, sink, message->method, message->target);
    else
        buf_printf(&sink->out, "HTTP/1.1 %u \r\n", message->status);
    copy_headers(&copy, message);
    outgoing_end_head(&copy, message->length);
    int failed = outgoing_finish(&copy, buf_str(&body));
    assert(!failed);
    return 0;
}

static void run(void *argument)
{
    struct passage *passage = argument;
    bool responses = passage->input.len > 5 && memcmp(passage->input.ptr, "HTTP/", 5) == 0;
    struct stream *source = stream_new(feed(passage->input, passage->cuts, NULL));
    struct stream *sink = stream_new(feed(STR(""), 0, &passage->whole));
    int result = 0;

    while (result == 0) {
        AUTO_INCOMING message = {0};

        result = responses ? incoming_read_response(&message, source, "GET")
                           : incoming_read_request(&message, source);
        if (result)
            break;
        note_head(&passage->seen, &message);
        result = pass_on(&message, sink);
        passage->count += result == 0;
    }
    buf_printf(&passage->seen, "ends with %d", result);
    stream_free(source);
    stream_free(sink);
}

static void passage_free(struct passage *passage)
{
    buf_free(&passage->seen);
    buf_free(&passage->whole);
}

void fuzz_one(struct str input)
{
    CLEANUP(passage_free) struct passage uncut = {.input = input};
    CLEANUP(passage_free) struct passage cut = {.input = input, .cuts = hash_of(input) | 1};

    take_turns(run, &uncut);
    take_turns(run, &cut);
    assert(str_equal(buf_str(&cut.seen), buf_str(&uncut.seen)));
    assert(str_equal(buf_str(&cut.whole), buf_str(&uncut.whole)));

    CLEANUP(passage_free) struct passage onward = {.input = buf_str(&uncut.whole)};
    take_turns(run, &onward);
    /* Framing adds a header, which may be one too many. */
    if (input.len < MAX_HEADERS * strlen("a:\r\n"))
        assert(onward.count == uncut.count && str_equal(buf_str(&onward.whole), onward.input));
}
