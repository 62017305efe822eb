/* One request to another node, whose bodies may be files of any size. */
#include "apps/nodes/channels.h"
#include "base/log.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 256 << 10,
    MAX_ANSWER_BYTES = 1 << 30,
    COMPLAINT_MILLISECONDS = 10000
};

struct piece {
    int fd;
    int64_t offset;
    size_t size; /* to read */
    struct buf bytes;
    int failure; /* an errno */
};

static void read_piece(void *argument)
{
    struct piece *piece = argument;

    buf_truncate(&piece->bytes, 0);
    ssize_t got =
        pread(piece->fd, buf_reserve(&piece->bytes, piece->size), piece->size, piece->offset);
    buf_grew(&piece->bytes, (size_t)MAX(got, 0));
    piece->offset += MAX(got, 0);
}

int send_file(struct outgoing *message, int fd, struct extent extent)
{
    struct piece piece = {fd, .offset = extent.offset};
    struct stat status;
    int result = 0;

    if (fstat(fd, &status) < 0)
        return -1;
    int64_t end = extent.length == WHOLE_BLOB ? status.st_size : extent.offset + extent.length;

    outgoing_end_head(message, end - extent.offset);
    while (result == 0 && piece.offset < end) {
        piece.size = (size_t)MIN(end - piece.offset, PIECE_BYTES);
        offload(read_piece, &piece);
        result = piece.bytes.len ? outgoing_write(message, buf_str(&piece.bytes)) : -1;
    }
    buf_free(&piece.bytes);
    return result < 0 ? -1 : outgoing_finish(message, STR(""));
}

static void write_piece(void *argument)
{
    struct piece *piece = argument;

    for (size_t done = 0; done < piece->bytes.len && !piece->failure;) {
        ssize_t put =
            pwrite(piece->fd, piece->bytes.ptr + done, piece->bytes.len - done, piece->offset);

        piece->failure = put < 0 ? errno : 0;
        piece->offset += MAX(put, 0);
        done += (size_t)MAX(put, 0);
    }
    buf_truncate(&piece->bytes, 0);
}

int receive_file(struct incoming *message, int fd, struct error *error)
{
    struct piece piece = {.fd = fd};
    struct str bytes;
    int more = 1;

    while (more > 0 && !piece.failure) {
        if ((more = incoming_next(message, &bytes)) > 0)
            buf_put(&piece.bytes, bytes);
        if (more == 0 || piece.bytes.len >= PIECE_BYTES)
            offload(write_piece, &piece);
    }
    buf_free(&piece.bytes);
    errno = piece.failure;
    if (piece.failure)
        return error_errno(error, "cannot keep the bytes");
    return more < 0 ? error_set(error, "the bytes broke off") : 0;
}

static void send_request(struct outgoing *message, struct stream *stream,
                         const struct peer_request *request)
{
    outgoing_request(message, stream, "POST", str_of(request->target));
    if (request->from) {
        send_file(message, *request->from, (struct extent){0, WHOLE_BLOB});
        return;
    }
    outgoing_end_head(message, (int64_t)request->text.len);
    outgoing_finish(message, request->text);
}

static enum depot_result read_answer(struct incoming *response, const struct peer_request *request,
                                     struct error *error)
{
    AUTO_BUF text = {0};

    if (response->status == 200 && request->to)
        return receive_file(response, *request->to, error);
    if (incoming_collect(response,
                         response->status == 200 && request->answer ? request->answer : &text,
                         MAX_ANSWER_BYTES) != 0)
        return error_set(error, "its answer broke off");
    if (response->status == 200)
        return DEPOT_DONE;
    error_set(error, "%s", buf_str(&text).ptr);
    return response->status == 404 ? DEPOT_LACKS_IT : DEPOT_FAILED;
}

enum depot_result peer_ask(const struct peer *peer, const struct peer_request *request,
                           struct error *error)
{
    int64_t patience = request->patience ?: PEER_PATIENCE_MILLISECONDS;
    struct channel *channel =
        channel_open(peer, clock_steady() + MIN(patience, PEER_PATIENCE_MILLISECONDS), error);
    AUTO_INCOMING response = {0};
    struct outgoing message;

    if (!channel)
        return DEPOT_FAILED;
    channel->stream->patience = patience;
    send_request(&message, channel->stream, request);

    enum depot_result result =
        message.ended && incoming_read_response(&response, channel->stream, "POST") == 0
            ? read_answer(&response, request, error)
            : error_set(error, "it does not answer");
    channel_close(channel, response.ended && response.persistent);
    return result == DEPOT_FAILED ? error_prefix(error, "the node at %s", peer->address) : result;
}

struct asking {
    const struct peer *peer;
    const struct peer_request *request;
    struct error *error;
    enum depot_result result;
};

static void ask(void *argument)
{
    struct asking *asking = argument;

    asking->result = peer_ask(asking->peer, asking->request, asking->error);
}

enum depot_result peer_ask_and_wait(const struct peer *peer, const struct peer_request *request,
                                    struct error *error)
{
    struct asking asking = {peer, request, error, DEPOT_FAILED};

    loop_call(ask, &asking);
    return asking.result;
}

void peer_complain(const struct error *error)
{
    static int64_t next;

    if (clock_steady() < next || fiber_is_cancelled())
        return;
    next = clock_steady() + COMPLAINT_MILLISECONDS;
    log_warn("cannot reach another node", "error", error->message);
}
