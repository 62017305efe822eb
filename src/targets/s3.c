#include "targets/s3.h"

#include "base/thread.h"
#include "base/uri.h"
#include "targets/file_digest.h"
#include "targets/transfer.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

#define EMPTY_DIGEST "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"

enum {
    CONNECT_SECONDS = 5,
    SILENCE_SECONDS = 20,
    ATTEMPTS = 3,
    PAUSE_MICROSECONDS = 100000,
    MAX_SPARE = 16,
    MAX_COMPLAINT_BYTES = 1024,
    BUFFER_BYTES = 256 << 10
};

struct s3 {
    struct depot depot;
    const struct s3_options *options;
    char *root, *signer;
    pthread_mutex_t mutex;
    CURL *spare[MAX_SPARE]; /* each with its connection */
    size_t spare_count;
};

struct request {
    const char *method, *name;
    const char *digest; /* of the body; NULL if there is none */
    struct extent extent;
    int fd;

    CURL *curl;
    int64_t moved;
    long status;
    char complaint[MAX_COMPLAINT_BYTES]; /* the start of an error's body */
};

static atomic_bool stopping;

void s3_stop_all(void)
{
    stopping = true;
}

bool is_s3_url(const char *text)
{
    struct uri uri;

    return (after_prefix(text, "https://") || after_prefix(text, "http://")) &&
           uri_parse(&uri, str_of(text)) && uri.host.len && !uri.userinfo.ptr && !uri.query.ptr &&
           !uri.fragment.ptr &&
           (!uri.path.len || (strspn(uri.path.ptr, LETTERS "0123456789-._/") == uri.path.len &&
                              !strstr(uri.path.ptr, "//") && !strstr(uri.path.ptr, "/.")));
}

static bool is_ranged(const struct request *request)
{
    return streq(request->method, "GET") && request->extent.length != WHOLE_BLOB;
}

static bool has_succeeded(const struct request *request)
{
    return is_ranged(request) ? request->status == 206
                              : request->status == 200 || request->status == 204;
}

static size_t give(char *bytes, size_t one, size_t len, void *context)
{
    struct request *request = context;
    ssize_t got = pread(request->fd, bytes, len * one, request->moved);

    request->moved += got;
    return got < 0 ? CURL_READFUNC_ABORT : (size_t)got;
}

/* For a kept connection that turns out to be closed. */
static int seek(void *context, curl_off_t offset, int whence)
{
    (void)whence;
    ((struct request *)context)->moved = offset;
    return CURL_SEEKFUNC_OK;
}

static size_t take(const char *bytes, size_t one, size_t len, void *context)
{
    struct request *request = context;
    size_t kept = strlen(request->complaint);

    (void)one;
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &request->status);
    if (!has_succeeded(request) || !streq(request->method, "GET")) {
        memcpy(request->complaint + kept, bytes, MIN(len, MAX_COMPLAINT_BYTES - 1 - kept));
        return kept < MAX_COMPLAINT_BYTES - 1 ? len : 0;
    }
    ssize_t put = pwrite(request->fd, bytes, len, request->moved);
    request->moved += put;
    return (size_t)MAX(put, 0);
}

static int progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    (void)context, (void)a, (void)b, (void)c, (void)d;
    return stopping;
}

static CURL *borrow(struct s3 *s3)
{
    pthread_mutex_lock(&s3->mutex);
    CURL *curl = s3->spare_count ? s3->spare[--s3->spare_count] : curl_easy_init();
    pthread_mutex_unlock(&s3->mutex);

    if (!curl)
        abort();
    curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, s3->signer);
    curl_easy_setopt(curl, CURLOPT_USERNAME, s3->options->access_key_id);
    curl_easy_setopt(curl, CURLOPT_PASSWORD, s3->options->secret_key);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, (long)BUFFER_BYTES);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, give);
    curl_easy_setopt(curl, CURLOPT_SEEKFUNCTION, seek);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take);
    transfer_prepare(curl, &(struct transfer_options){CONNECT_SECONDS, SILENCE_SECONDS,
                                                      s3->options->ca_file, progress});
    return curl;
}

static void give_back(struct s3 *s3, CURL *curl)
{
    curl_easy_reset(curl);
    pthread_mutex_lock(&s3->mutex);
    if (s3->spare_count < MAX_SPARE)
        s3->spare[s3->spare_count++] = TAKE(curl);
    pthread_mutex_unlock(&s3->mutex);
    curl_easy_cleanup(curl);
}

static void describe(const struct s3 *s3, struct request *request)
{
    AUTO_FREE char *url = xasprintf("%s/%s", s3->root, request->name);
    CURL *curl = request->curl;

    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_READDATA, request);
    curl_easy_setopt(curl, CURLOPT_SEEKDATA, request);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, request);
    if (streq(request->method, "HEAD"))
        curl_easy_setopt(curl, CURLOPT_NOBODY, 1L);
    if (request->digest) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->extent.length);
    }
    if (is_ranged(request)) {
        AUTO_FREE char *range = xasprintf("%" PRId64 "-%" PRId64, request->extent.offset,
                                          request->extent.offset + request->extent.length - 1);

        curl_easy_setopt(curl, CURLOPT_RANGE, range);
    }
}

/* The signature covers the body's digest, so the storage refuses bytes that changed on the way. */
static CURLcode attempt(struct s3 *s3, struct request *request)
{
    AUTO_FREE char *digest = xasprintf("x-amz-content-sha256: %s", request->digest ?: EMPTY_DIGEST);
    struct curl_slist *headers = curl_slist_append(NULL, digest);

    request->curl = borrow(s3);
    request->moved = 0;
    memset(request->complaint, 0, sizeof request->complaint);
    describe(s3, request);
    curl_easy_setopt(request->curl, CURLOPT_HTTPHEADER, headers);

    CURLcode code = curl_easy_perform(request->curl);
    curl_easy_getinfo(request->curl, CURLINFO_RESPONSE_CODE, &request->status);
    give_back(s3, request->curl);
    curl_slist_free_all(headers);
    return code;
}

static bool is_worth_repeating(const struct request *request, CURLcode code)
{
    if (stopping || code == CURLE_OPERATION_TIMEDOUT)
        return false;
    if (request->status >= 300)
        return request->status >= 500 || request->status == 429;
    return code != CURLE_OK && code != CURLE_WRITE_ERROR;
}

/* Only the code of a complaint is quoted, since the rest may repeat the request's credentials. */
static enum depot_result judge(const struct s3 *s3, const struct request *request, CURLcode code,
                               struct error *error)
{
    const char *mark = strstr(request->complaint, "<Code>");
    const char *reason = mark ? mark + strlen("<Code>") : "";

    if (code == CURLE_OK && has_succeeded(request))
        return DEPOT_DONE;
    if (request->status == 404 && !request->digest && !after_prefix(reason, "NoSuchBucket"))
        return DEPOT_LACKS_IT;
    if (request->status >= 200 && !has_succeeded(request))
        error_set(error, "it answered %ld%s%.*s", request->status, mark ? " " : "",
                  (int)strspn(reason, LETTERS), reason);
    else
        error_set(error, "%s", curl_easy_strerror(code));
    return error_prefix(error, "cannot %s %s/%s", request->method, s3->root, request->name);
}

/* Blobs never change, so any request may be repeated. */
static enum depot_result perform(struct depot *depot, struct request *request, struct error *error)
{
    struct s3 *s3 = CONTAINER(depot, struct s3, depot);
    CURLcode code = attempt(s3, request);

    for (int made = 1; made < ATTEMPTS && is_worth_repeating(request, code); made++) {
        usleep((useconds_t)PAUSE_MICROSECONDS * made);
        code = attempt(s3, request);
    }
    return judge(s3, request, code, error);
}

static enum depot_result put(struct depot *depot, const char *name, int fd, struct error *error)
{
    AUTO_BUF digest = {0};
    int64_t size = file_digest(&digest, fd);

    if (size < 0)
        return error_errno(error, "cannot read the draft of %s", name);
    return perform(depot, &(struct request){"PUT", name, digest.ptr, {0, size}, .fd = fd}, error);
}

static enum depot_result get(struct depot *depot, const char *name, struct extent extent, int fd,
                             struct error *error)
{
    return perform(depot, &(struct request){"GET", name, .extent = extent, .fd = fd}, error);
}

static enum depot_result find(struct depot *depot, const char *name, struct error *error)
{
    return perform(depot, &(struct request){"HEAD", .name = name}, error);
}

static enum depot_result remove_object(struct depot *depot, const char *name, struct error *error)
{
    return perform(depot, &(struct request){"DELETE", .name = name}, error);
}

static void s3_free(struct depot *depot)
{
    struct s3 *s3 = CONTAINER(depot, struct s3, depot);

    while (s3->spare_count)
        curl_easy_cleanup(s3->spare[--s3->spare_count]);
    free(s3->root);
    free(s3->signer);
    free(s3);
}

struct depot *s3_open(const struct s3_options *options, const char *host_id)
{
    struct s3 *s3 = xmalloc(sizeof *s3);

    *s3 = (struct s3){
        .depot = {.put = put, .get = get, .find = find, .remove = remove_object, .free = s3_free},
        .options = options,
        .root = xasprintf("%s/%s", options->url, host_id),
        .signer = xasprintf("aws:amz:%s:s3", options->region),
        .mutex = PTHREAD_MUTEX_INITIALIZER,
    };
    return &s3->depot;
}
