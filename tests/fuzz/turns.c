#include "turns.h"

#include "net/scheduler.h"
#include "net/stream.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/param.h>

enum {
    PIECES = 32 /* about so many, since each costs system calls */
};

struct peer {
    struct stream *stream;
    struct str input;
    unsigned cuts;
    struct buf *output;
};

void take_turns(routine *run, void *argument)
{
    static bool started;

    if (!started) {
        signal(SIGPIPE, SIG_IGN);
        fibers_start();
        pollables_start(epoll_create1(EPOLL_CLOEXEC));
        started = true;
    }
    fiber_start(run, argument);
    while (fibers_remain()) {
        pollables_poll(0);
        timers_fire();
        fibers_run();
    }
}

static void send_pieces(void *argument)
{
    struct peer *peer = argument;
    size_t longest = 2 * peer->input.len / PIECES + 1;

    for (struct str rest = peer->input; rest.len;) {
        size_t wanted = peer->cuts ? (size_t)rand_r(&peer->cuts) % longest + 1 : rest.len;
        size_t len = MIN(wanted, rest.len);

        if (stream_send(peer->stream, (struct str){rest.ptr, len}) < 0)
            break;
        rest = (struct str){rest.ptr + len, rest.len - len};
        fiber_yield();
    }
    shutdown(peer->stream->io.fd, SHUT_WR);
}

static void act_as_peer(void *argument)
{
    AUTO_FREE struct peer *peer = argument;
    struct fiber *sender = fiber_fork(send_pieces, peer);

    while (stream_fill(peer->stream) > 0)
        ;
    fiber_join(sender);
    if (peer->output)
        buf_put(peer->output, stream_peek(peer->stream));
    stream_free(peer->stream);
}

int feed(struct str input, unsigned cuts, struct buf *output)
{
    struct peer *peer = xmalloc(sizeof *peer);
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        abort();
    *peer = (struct peer){stream_new(ends[0]), input, cuts, output};
    fiber_start(act_as_peer, peer);
    return ends[1];
}
