/*
 * One request and its answer, on libcurl. Every URL is the client's origin and a target that starts
 * with a slash, and no redirect is followed, so the credential cannot reach another origin.
 */
#include "client/client.h"

#include <stdio.h>

enum {
    CONNECT_TIMEOUT_MS = 10000,
    MAX_ANSWER_BYTES = 256 << 20,
};

struct exchange {
    tako_response response;
    TAILQ_ENTRY(exchange) link;
    tako_response_cb done;
    void *payload;

    char *method, *url;
    struct curl_slist *headers;
    struct buf body; /* `ptr` is NULL for none */
    bool new_connection, hang_up;
    int64_t deadline;

    CURL *easy;
    struct buf answer;
    struct buf answer_headers; /* name, NUL, value, NUL, and so on */
    char cause[CURL_ERROR_SIZE];
};

static size_t on_body(char *bytes, size_t size, size_t count, void *context)
{
    struct exchange *exchange = context;

    if (exchange->answer.len + size * count > MAX_ANSWER_BYTES)
        return 0;
    buf_add(&exchange->answer, bytes, size * count);
    return count;
}

static size_t on_header(char *line, size_t size, size_t count, void *context)
{
    struct buf *headers = &((struct exchange *)context)->answer_headers;
    const char *end = line + strnlen(line, size * count);
    const char *colon = memchr(line, ':', (size_t)(end - line));

    if (end - line > 5 && memcmp(line, "HTTP/", 5) == 0) {
        headers->len = 0; /* those so far were an interim answer's, or a proxy's */
    } else if (colon) {
        const char *value = colon + 1;

        while (value < end && strchr(" \t", *value))
            value++;
        while (end > value && strchr(" \t\r\n", end[-1]))
            end--;
        buf_add(headers, line, (size_t)(colon - line));
        buf_putc(headers, '\0');
        buf_add(headers, value, (size_t)(end - value));
        buf_putc(headers, '\0');
    }
    return count;
}

/* libcurl quietly sends a request again when a reused connection dies. That is ours to decide. */
static int on_connected(void *context, __attribute__((unused)) char *remote_address,
                        __attribute__((unused)) char *local_address,
                        __attribute__((unused)) int remote_port,
                        __attribute__((unused)) int local_port)
{
    struct exchange *exchange = context;

    if (exchange->response.sent)
        return CURL_PREREQFUNC_ABORT;
    exchange->response.sent = true;
    return CURL_PREREQFUNC_OK;
}

static CURL *new_handle(const tako_client *client)
{
    CURL *easy = curl_easy_init();

    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "https");
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    /* The folder repeats the system's bundle, and would be trusted beside `ca_file`. */
    curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    if (client->ca_file)
        curl_easy_setopt(easy, CURLOPT_CAINFO, client->ca_file);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "libtako/" TAKO_VERSION);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)CONNECT_TIMEOUT_MS);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, on_connected);
    return easy;
}

static void launch(tako_client *client, struct exchange *exchange, int64_t timeout)
{
    CURL *easy = client->spare_count ? client->spare[--client->spare_count] : new_handle(client);

    curl_easy_setopt(easy, CURLOPT_URL, exchange->url);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)exchange->body.len);
    curl_easy_setopt(easy, CURLOPT_POSTFIELDS, exchange->body.ptr);
    if (!exchange->body.ptr)
        curl_easy_setopt(easy, CURLOPT_HTTPGET, 1L);
    curl_easy_setopt(easy, CURLOPT_NOBODY, (long)streq(exchange->method, "HEAD"));
    curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, exchange->method);
    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, exchange->headers);
    curl_easy_setopt(easy, CURLOPT_FRESH_CONNECT, (long)exchange->new_connection);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)timeout);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, exchange->cause);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, exchange);
    curl_easy_setopt(easy, CURLOPT_PRIVATE, exchange);
    exchange->easy = easy;
    TAILQ_INSERT_TAIL(&client->flying, exchange, link);
    client->in_flight++;
    curl_multi_add_handle(client->multi, easy);
}

static void deliver(tako_client *client, struct exchange *exchange)
{
    if (exchange->easy) {
        curl_multi_remove_handle(client->multi, exchange->easy);
        curl_easy_setopt(exchange->easy, CURLOPT_ERRORBUFFER, NULL);
        client->spare[client->spare_count++] = exchange->easy;
        client->in_flight--;
        TAILQ_REMOVE(&client->flying, exchange, link);
    }
    exchange->response.body = buf_str(&exchange->answer).ptr;
    exchange->response.body_size = exchange->answer.len;
    exchange->done(&exchange->response, exchange->payload);
}

static void explain(const tako_client *client, struct exchange *exchange, CURLcode result)
{
    const char *cause = *exchange->cause ? exchange->cause : curl_easy_strerror(result);
    tako_error *error = &exchange->response.error;

    if (result == CURLE_ABORTED_BY_CALLBACK || result == CURLE_GOT_NOTHING)
        cause = "the connection closed";
    if (result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE) {
        fail(error, TAKO_EUNAVAILABLE, "cannot trust %s: %s", client->origin, cause);
        snprintf(error->problem, sizeof error->problem, TAKO_UNTRUSTED);
    } else if (result == CURLE_WRITE_ERROR) {
        fail(error, TAKO_EPROTOCOL, "the Host's answer is larger than the limit of %d MiB",
             MAX_ANSWER_BYTES >> 20);
    } else {
        fail(error, TAKO_EUNAVAILABLE, "%s %s: %s",
             exchange->response.sent ? "no answer from" : "cannot reach", client->origin, cause);
    }
}

static void land(tako_client *client, CURL *easy, CURLcode result)
{
    struct exchange *exchange;
    long status = 0;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, (char **)&exchange);
    if (result == CURLE_OK) {
        curl_easy_getinfo(easy, CURLINFO_RESPONSE_CODE, &status);
        client->reached = true;
    } else {
        explain(client, exchange, result);
    }
    exchange->response.status = (int)status;
    deliver(client, exchange);
}

/* Launches the first queued exchange, or ends it and returns true if it may no longer be sent. */
static bool dequeue(tako_client *client)
{
    struct exchange *exchange = TAILQ_FIRST(&client->queued);
    int64_t left = exchange->deadline ? exchange->deadline - clock_now() : NEVER;

    TAILQ_REMOVE(&client->queued, exchange, link);
    if (client->cancelled) {
        fail(&exchange->response.error, TAKO_ECANCELED, "interrupted");
    } else if (left <= 0) {
        fail(&exchange->response.error, TAKO_EUNAVAILABLE, "the time to send it has passed");
    } else {
        launch(client, exchange, left < client->timeout_ms ? left : client->timeout_ms);
        return false;
    }
    deliver(client, exchange);
    return true;
}

static struct exchange *next_to_hang_up(tako_client *client)
{
    for (struct exchange *at = TAILQ_FIRST(&client->flying); at; at = TAILQ_NEXT(at, link)) {
        long head = 0;
        curl_off_t body = 0;

        if (!at->hang_up || !at->response.sent)
            continue;
        curl_easy_getinfo(at->easy, CURLINFO_REQUEST_SIZE, &head);
        curl_easy_getinfo(at->easy, CURLINFO_SIZE_UPLOAD_T, &body);
        if (head > 0 && (size_t)body >= at->body.len)
            return at;
    }
    return NULL;
}

bool exchanges_advance(tako_client *client)
{
    bool ended = false;
    int count;

    for (; client->cancelled && client->in_flight; ended = true) {
        struct exchange *exchange = TAILQ_FIRST(&client->flying);

        fail(&exchange->response.error, TAKO_ECANCELED, "interrupted");
        deliver(client, exchange);
    }
    while (!TAILQ_EMPTY(&client->queued) && client->in_flight < client->max_in_flight)
        ended |= dequeue(client);
    curl_multi_perform(client->multi, &count);
    for (struct exchange *exchange; (exchange = next_to_hang_up(client)); ended = true) {
        fail(&exchange->response.error, TAKO_ECANCELED, "hung up before the answer");
        deliver(client, exchange);
    }
    for (CURLMsg *message; (message = curl_multi_info_read(client->multi, &count)); ended = true)
        land(client, message->easy_handle, message->data.result);
    return ended;
}

static int check_request(const tako_request *request, tako_error *error)
{
    if (check_version(request->version, error) < 0)
        return TAKO_EINVALID;
    if (!request->target || request->target[0] != '/')
        return fail(error, TAKO_EINVALID, "a request's target must start with a slash");
    if (request->method && strpbrk(request->method, " \r\n"))
        return fail(error, TAKO_EINVALID, "a method must be one word");
    for (const char *const *header = request->headers; header && *header; header++)
        if (strpbrk(*header, "\r\n"))
            return fail(error, TAKO_EINVALID, "a header must be one line");
    return 0;
}

int tako_request_start(tako_client *client, const tako_request *request, tako_response_cb done,
                       void *payload, tako_error *error)
{
    if (check_request(request, error) < 0)
        return TAKO_EINVALID;

    struct exchange *exchange = xcalloc(1, sizeof *exchange);
    struct curl_slist *headers = NULL;

    for (const char *const *header = request->headers; header && *header; header++)
        headers = curl_slist_append(headers, *header);
    if (client->authorization && !request->anonymous)
        headers = curl_slist_append(headers, client->authorization);
    if (request->body) {
        /* An empty value only keeps libcurl from adding its own. */
        headers = curl_slist_append(curl_slist_append(headers, "Content-Type:"), "Expect:");
        exchange->body.secret = true;
        buf_add(&exchange->body, request->body, request->body_size);
    }
    exchange->headers = headers;
    exchange->method = xstrdup(request->method ? request->method : "GET");
    exchange->url = xasprintf("%s%s", client->origin, request->target);
    exchange->new_connection = request->new_connection;
    exchange->hang_up = request->hang_up;
    exchange->deadline = request->deadline;
    exchange->done = done;
    exchange->payload = payload;
    TAILQ_INSERT_TAIL(&client->queued, exchange, link);
    return 0;
}

struct awaited_response {
    bool done;
    tako_response **out;
};

static void keep_response(tako_response *response, void *payload)
{
    struct awaited_response *awaited = payload;

    *awaited->out = response;
    awaited->done = true;
}

int tako_request_run(tako_response **out, tako_client *client, const tako_request *request,
                     tako_error *error)
{
    struct awaited_response awaited = {.out = out};

    if (tako_request_start(client, request, keep_response, &awaited, error) < 0)
        return TAKO_EINVALID;
    loop_until(client, &awaited.done);
    return 0;
}

struct str response_headers(const tako_response *response)
{
    return buf_str(&CONTAINER(response, struct exchange, response)->answer_headers);
}

const char *tako_response_header(const tako_response *response, const char *name)
{
    struct str all = response_headers(response);

    for (const char *at = all.ptr; at < all.ptr + all.len;) {
        const char *value = at + strlen(at) + 1;

        if (strcasecmp(at, name) == 0)
            return value;
        at = value + strlen(value) + 1;
    }
    return NULL;
}

bool tako_response_is(const tako_response *response, const char *media_type)
{
    const char *type = tako_response_header(response, "Content-Type");
    size_t len = strlen(media_type);

    return type && strcspn(type, "; \t") == len && strncasecmp(type, media_type, len) == 0;
}

void tako_response_free(tako_response *response)
{
    if (!response)
        return;

    struct exchange *exchange = CONTAINER(response, struct exchange, response);

    for (struct curl_slist *header = exchange->headers; header; header = header->next)
        explicit_bzero(header->data, strlen(header->data));
    curl_slist_free_all(exchange->headers);
    buf_free(&exchange->body);
    buf_free(&exchange->answer);
    buf_free(&exchange->answer_headers);
    free(exchange->method);
    free(exchange->url);
    free(exchange);
}
