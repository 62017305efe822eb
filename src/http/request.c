/* One request, from its first line to its answer. */
#include "base/uri.h"
#include "http/connection.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <strings.h>

enum {
    TLS_RECORD_BYTES = 16384
};

/* An answer sent before the body is read reaches most clients as a broken connection. */
enum {
    MAX_DRAINED_BYTES = 16 << 20
};

struct head {
    size_t bytes;
    int lengths, encodings;
    int64_t declared;
    bool malformed, expects;
};

struct request {
    struct http_request visible;
    struct http_server *server;
    struct MHD_Connection *connection;
    size_t body_limit, received;
    struct head head;
    bool begun, suspended, admitted, counted, corked, failed;
    char target[];
};

static struct request *request_of(const struct http_request *visible)
{
    return CONTAINER(visible, struct request, visible);
}

/* libmicrohttpd sends each TLS record of a long answer by itself. Corked, they share packets. */
static void set_cork(struct request *request, int on)
{
    int fd =
        MHD_get_connection_info(request->connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

    request->corked = on;
    setsockopt(fd, IPPROTO_TCP, TCP_CORK, &on, sizeof on);
}

static bool is_word(struct str text, const char *word)
{
    return text.len == strlen(word) && strncasecmp(text.ptr, word, text.len) == 0;
}

static struct str trimmed(const char *value, size_t len)
{
    while (len > 0 && (value[len - 1] == ' ' || value[len - 1] == '\t'))
        len--;
    return (struct str){value ? value : "", len};
}

/* The URL that libmicrohttpd hands on is decoded, so %00 would end it and %2F would split it. */
void *request_open(void *server, const char *target, struct MHD_Connection *connection)
{
    size_t len = strlen(target), path_len = strcspn(target, "?");
    struct request *request = xmalloc(sizeof *request + len + 1);
    struct uri absolute;

    *request = (struct request){.server = server, .connection = connection};
    memcpy(request->target, target, len + 1);
    request->visible.body.secret = true;
    request->visible.path = (struct str){request->target, path_len};
    request->visible.query = str_of(request->target + path_len + (path_len < len));
    if (target[0] != '/' && uri_parse(&absolute, request->visible.path) && absolute.host.ptr)
        request->visible.path = absolute.path;
    return request;
}

static enum MHD_Result scan_header(void *context, enum MHD_ValueKind kind, const char *key,
                                   size_t key_len, const char *text, size_t text_len)
{
    struct head *head = context;
    struct str name = {key, key_len}, value = trimmed(text, text_len);

    (void)kind;
    head->bytes += key_len + text_len + strlen(": \r\n");
    head->malformed |= strcspn(key, " \t") != key_len;
    if (is_word(name, "Content-Length")) {
        head->lengths++;
        head->malformed |= !str_to_uint(value, INT64_MAX, &head->declared);
    } else if (is_word(name, "Transfer-Encoding")) {
        head->encodings++;
        head->malformed |= !is_word((struct str){text, text_len}, "chunked");
    } else if (is_word(name, "Expect")) {
        head->expects = true;
    }
    return MHD_YES;
}

static void read_head(struct request *request, const char *method)
{
    struct http_server *server = request->server;
    struct http_request *visible = &request->visible;
    struct head head = {.bytes = strlen(request->target)};

    MHD_get_connection_values_n(request->connection, MHD_HEADER_KIND, scan_header, &head);
    request->begun = true;
    server->requests++;
    request->counted = !server->draining;
    if (!request->counted)
        server->requests--;

    visible->method = method;
    visible->has_body = head.declared > 0;
    if (head.malformed || head.lengths + head.encodings > 1)
        visible->fault = HTTP_BAD_FRAMING;
    else if (head.bytes > HTTP_MAX_HEAD_BYTES)
        visible->fault = HTTP_HEAD_TOO_LARGE;
    else if (!request->counted)
        visible->fault = HTTP_TOO_LATE;
    request->head = head;
}

/* Returns whether the answer must wait: for the body, or until the handler resumes. */
static bool begin(struct request *request, const char *method)
{
    const struct http_handler *handler = &request->server->options.handler;
    struct http_request *visible = &request->visible;
    const struct head *head = &request->head;

    if (!request->begun)
        read_head(request, method);
    request->suspended = false;
    request->body_limit = handler->begin(handler->context, visible);
    if (request->suspended)
        return true;
    request->admitted = true;
    if ((size_t)head->declared > request->body_limit && !visible->fault)
        visible->fault = HTTP_BODY_TOO_LARGE;
    if (visible->fault == HTTP_BAD_FRAMING)
        return false;
    /* A client that asked first has sent nothing yet. */
    return !visible->fault ||
           (!head->expects && (size_t)head->declared <= request->body_limit + MAX_DRAINED_BYTES);
}

static bool receive(struct request *request, const char *data, size_t size)
{
    struct http_request *visible = &request->visible;

    visible->has_body = true;
    request->received += size;
    if (request->received > request->body_limit && !visible->fault)
        visible->fault = HTTP_BODY_TOO_LARGE;
    if (!visible->fault)
        buf_add(&visible->body, data, size);
    return request->received <= request->body_limit + MAX_DRAINED_BYTES;
}

enum MHD_Result request_advance(void *server, struct MHD_Connection *connection, const char *url,
                                const char *method, const char *version, const char *data,
                                size_t *size, void **state)
{
    struct request *request = *state;

    (void)server, (void)connection, (void)url, (void)version;
    if (!request->admitted && begin(request, method))
        return MHD_YES;
    if (*size > 0) {
        bool within_bounds = receive(request, data, *size);

        *size = 0;
        return within_bounds ? MHD_YES : MHD_NO;
    }
    request->server->options.handler.handle(&request->visible);
    return request->failed ? MHD_NO : MHD_YES;
}

void request_close(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode why)
{
    struct request *request = TAKE(*state);

    (void)server;
    if (!request)
        return;
    if (why == MHD_REQUEST_TERMINATED_COMPLETED_OK)
        transport_rest(connection);
    if (request->corked)
        set_cork(request, false);
    if (request->begun)
        request->server->options.handler.end(&request->visible);
    if (request->counted)
        request->server->requests--;
    buf_free(&request->visible.body);
    free(request);
}

struct search {
    const char *name;
    struct str *value;
    int count;
};

static enum MHD_Result match_header(void *context, enum MHD_ValueKind kind, const char *key,
                                    size_t key_len, const char *text, size_t text_len)
{
    struct search *search = context;

    (void)kind;
    if (is_word((struct str){key, key_len}, search->name) && search->count++ == 0)
        *search->value = trimmed(text, text_len);
    return MHD_YES;
}

int http_header(const struct http_request *request, const char *name, struct str *value)
{
    struct search search = {name, value, 0};

    *value = (struct str){0};
    MHD_get_connection_values_n(request_of(request)->connection, MHD_HEADER_KIND, match_header,
                                &search);
    return search.count;
}

void http_respond(struct http_request *request, unsigned status, const char *const *headers,
                  struct buf *body)
{
    struct request *whole = request_of(request);
    MHD_ContentReaderFreeCallback release = body->secret ? free_wiped : free;
    size_t len = body->len;
    char *bytes = buf_take(body);
    struct MHD_Response *response =
        MHD_create_response_from_buffer_with_free_callback(len, bytes, release);

    whole->failed = !response;
    if (!response) {
        release(bytes);
        return;
    }
    if (len > 0 && status != MHD_HTTP_NO_CONTENT && status != MHD_HTTP_NOT_MODIFIED &&
        strcasecmp(request->method, "HEAD") != 0)
        transport_expect_body(whole->connection);
    if (len > TLS_RECORD_BYTES)
        set_cork(whole, true);
    for (; *headers; headers += 2)
        whole->failed |= !MHD_add_response_header(response, headers[0], headers[1]);
    if (request->fault == HTTP_BAD_FRAMING || whole->server->draining)
        whole->failed |= !MHD_add_response_header(response, "Connection", "close");
    whole->failed = whole->failed || !MHD_queue_response(whole->connection, status, response);
    MHD_destroy_response(response);
}

struct http_connections http_connections(const struct http_request *request)
{
    const struct http_server *server = request_of(request)->server;

    return (struct http_connections){server->connections, server->refused};
}

const char *http_reason(unsigned status)
{
    return MHD_get_reason_phrase_for(status);
}

bool http_suspend(struct http_request *request)
{
    struct request *whole = request_of(request);

    whole->suspended = connection_suspend(whole->server, whole->connection);
    return whole->suspended;
}

void http_resume(struct http_request *request)
{
    connection_resume(request_of(request)->server, request_of(request)->connection);
}
