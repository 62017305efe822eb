/*
 * Static files from a real service. Whatever the paths, ranges and conditions, each request gets
 * one well-framed answer, which holds the very bytes that it says.
 */
#include "apps/apps.h"
#include "apps/artifacts/artifacts.h"
#include "apps/assets.h"
#include "fuzz.h"
#include "turns.h"

#define CONTENT "0123456789abcdefghij"
#define DIGEST "6bc14bdc4517a7a682c6910de2e2946eb8e1ecd04090728fef6d092a7ceb62c5"
#define TAG "\"6bc14bdc4517a7a682c6910de2e2946e\""
#define GET(path) "GET " path " HTTP/1.1\r\n"

static struct assets *assets;

struct talk {
    struct str input;
    struct buf output;
    struct buf heads; /* for each request that was handled, whether it was a HEAD */
};

void fuzz_start(void)
{
    static const char *const paths[] = {"index.html", "a/index.html", "a/\xc3\xa9 b.txt"};
    json_auto_t *settings = json_pack("{ss}", "notFoundHandling", "none");
    json_auto_t *bundle = json_pack("{s[]}", "files");
    struct error error;

    for (size_t i = 0; i < COUNT(paths); i++)
        json_array_append_new(json_object_get(bundle, "files"),
                              json_pack("{ss ss ss si}", "path", paths[i], "sha256", DIGEST,
                                        "mediaType", "a/b", "byteSize", (int)strlen(CONTENT)));
    assets = assets_new(settings, bundle);
    apps.blobs = blobs_open(SCRATCH_FOLDER, &error);
    if (!apps.blobs || artifact_write(apps.blobs, DIGEST, STR(CONTENT), &error) < 0)
        abort();
    seed(STR(GET("/") "Range: bytes=2-5\r\nIf-Range: " TAG "\r\n\r\n" GET("/a/../%2e") "\r\n"));
    seed(STR(GET("/a/%C3%A9%20b.txt") "Range: bytes=-3\r\n\r\nHEAD /a/ HTTP/1.0\r\n\r\n"));
    seed(STR(GET("/a/") "If-None-Match: W/" TAG "\r\n\r\n" GET("/") "Range: bytes=20-\r\n\r\n"));
    seed(STR("PUT / HTTP/1.1\r\nExpect: 100-continue\r\nContent-Length: 1\r\n\r\na" GET("/") ":"));
}

static void handle(struct visit *visit)
{
    struct talk *talk = visit->context;
    struct str path = visit->request.target;
    AUTO_BUF key = {0};

    buf_putc(&talk->heads, (char)streq(visit->request.method, "HEAD"));
    if (path.ptr[0] != '/' || !asset_key(&key, path)) {
        visit_refuse(visit, 400, NULL);
        return;
    }
    assert(strlen(key.ptr) == key.len && key.ptr[0] != '/' && !after_prefix(key.ptr, "../") &&
           !strstr(key.ptr, "/../") && !strstr(key.ptr, "//"));

    struct asset *asset = assets_find(assets, path);
    if (asset)
        asset_serve(visit, asset);
    else
        visit_refuse(visit, 404, NULL);
}

static void serve(void *argument)
{
    struct talk *talk = argument;
    /* Left to itself, a service would take the input's end for a client that has gone. */
    struct service *service = service_start(
        -1, &(struct service_options){handle, talk, .patience = NEVER, .manual = true});

    service_adopt(service, feed(talk->input, hash_of(talk->input), &talk->output));
    while (service_connections(service))
        fiber_yield();
    service_stop(service, NEVER);
}

static void check_body(const struct incoming *response, struct str body)
{
    struct str whole = STR(CONTENT);
    char *end;

    assert(response->status != 200 || str_equal(body, whole));
    if (response->status != 206)
        return;
    const char *range = after_prefix(incoming_header(response, "Content-Range").ptr, "bytes ");
    size_t first = strtoul(range, &end, 10), last = strtoul(end + 1, &end, 10);
    assert(first <= last && last < whole.len && strtoul(end + 1, NULL, 10) == whole.len);
    assert(str_equal(body, (struct str){whole.ptr + first, last + 1 - first}));
}

static void check_answers(void *argument)
{
    const struct talk *talk = argument;
    struct stream *stream = stream_new(feed(buf_str(&talk->output), 0, NULL));

    for (size_t i = 0; i < talk->heads.len || stream_peek(stream).len; i++) {
        bool is_head = i < talk->heads.len && talk->heads.ptr[i];
        AUTO_INCOMING response = {0};
        AUTO_BUF body = {0};
        int failed = incoming_read_response(&response, stream, is_head ? "HEAD" : "GET") ||
                     incoming_collect(&response, &body, SIZE_MAX);

        assert(!failed && response.status < 500);
        assert(i < talk->heads.len || (response.status >= 400 && !response.persistent));
        if (!is_head)
            check_body(&response, buf_str(&body));
    }
    stream_free(stream);
}

void fuzz_one(struct str input)
{
    struct talk talk = {.input = input};

    take_turns(serve, &talk);
    take_turns(check_answers, &talk);
    buf_free(&talk.output);
    buf_free(&talk.heads);
}
