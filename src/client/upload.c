/* Sending the parts of artifacts that a Space lacks. */
#include "client/artifact.h"
#include "client/call.h"

enum {
    MAX_FILES_IN_FLIGHT = 8,
    /* No file starts beyond this, so that on a slow line each still ends within its timeout. */
    MAX_BYTES_IN_FLIGHT = 2 << 20,
};

struct upload {
    tako_client *client;
    const char *path; /* of the route */
    const tako_artifact *const *artifacts;
    json_t *owners;  /* by SHA-256, the index of an artifact that has those bytes */
    json_t *missing; /* SHA-256s, of which `started` have been taken */
    size_t started, in_flight, bytes_in_flight;
    bool is_over;
    tako_error error; /* the first */
};

struct request {
    struct upload *upload;
    size_t size;
};

static void proceed(struct upload *upload);

static void on_answer(json_t *answer, const tako_error *error, void *payload)
{
    AUTO_FREE struct request *request = payload;
    struct upload *upload = request->upload;

    upload->in_flight--;
    upload->bytes_in_flight -= request->size;
    if (error && !upload->error.code)
        upload->error = *error;
    json_array_extend(upload->missing, json_object_get(answer, "missing"));
    proceed(upload);
}

static void start(struct upload *upload, const tako_call *call, struct str bytes)
{
    struct call_terms terms = {.harmless = true, .bytes = bytes};
    struct request *request = xmalloc(sizeof *request);

    *request = (struct request){upload, bytes.len};
    if (call_start(upload->client, call, &terms, on_answer, request, &upload->error) < 0) {
        free(request);
        return;
    }
    upload->in_flight++;
    upload->bytes_in_flight += bytes.len;
}

static int read_part(struct buf *out, struct upload *upload, const char *digest)
{
    const json_t *owner = json_object_get(upload->owners, digest);
    struct error cause;

    if (!owner)
        return fail(&upload->error, TAKO_EPROTOCOL,
                    "the Host asks for a file that was not offered");

    const tako_artifact *artifact = upload->artifacts[json_integer_value(owner)];
    const char *path = json_get_text(artifact->origins, digest);

    if (!path)
        buf_put(out, buf_str(json_object_get(artifact->origins, digest) ? &artifact->main
                                                                        : &artifact->manifest));
    else if (artifact_file_read(out, artifact->kind, path, &cause) < 0)
        return fail(&upload->error, TAKO_EINVALID, "%s", cause.message);
    else if (!streq(sha256_text(buf_str(out)).text, digest))
        return fail(&upload->error, TAKO_EINVALID, "%s has changed since it was read", path);
    return 0;
}

static void send_part(struct upload *upload, const char *digest)
{
    AUTO_BUF content = {0};

    if (read_part(&content, upload, digest) < 0)
        return;

    AUTO_FREE char *path = xasprintf("%s/%s", upload->path, digest);

    start(upload, &(tako_call){TAKO_INIT, .method = "PUT", .extension = true, .path = path},
          buf_str(&content));
}

static void proceed(struct upload *upload)
{
    while (!upload->error.code && upload->started < json_array_size(upload->missing) &&
           upload->in_flight < MAX_FILES_IN_FLIGHT && upload->bytes_in_flight < MAX_BYTES_IN_FLIGHT)
        send_part(upload, json_string_value(json_array_get(upload->missing, upload->started++)));
    upload->is_over = upload->in_flight == 0;
}

static void offer(json_t *digests, struct upload *upload, const char *digest, size_t owner)
{
    if (json_object_get(upload->owners, digest))
        return;
    json_object_set_new(upload->owners, digest, json_integer((json_int_t)owner));
    json_array_append_new(digests, json_string(digest));
}

static void ask(struct upload *upload, size_t index)
{
    const tako_artifact *artifact = upload->artifacts[index];
    json_t *digests = json_array(), *origin;
    json_auto_t *body = json_pack("{so}", "digests", digests);
    tako_call call = {TAKO_INIT, .method = "POST", .extension = true, .path = upload->path,
                      .body = body};
    const char *digest;

    json_object_foreach(artifact->origins, digest, origin)
        offer(digests, upload, digest, index);
    offer(digests, upload, json_get_text(artifact->spec, "sha256"), index);
    if (json_array_size(digests))
        start(upload, &call, (struct str){0});
}

int tako_artifact_upload(tako_client *client, const char *space,
                         const tako_artifact *const *artifacts, size_t count, tako_error *error)
{
    if (check_name("a Space", space, error) < 0)
        return TAKO_EINVALID;

    AUTO_FREE char *path = xasprintf("/spaces/%s/artifacts", space);
    json_auto_t *owners = json_object(), *missing = json_array();
    struct upload upload = {client, path, artifacts, owners, missing, .is_over = false};

    for (size_t i = 0; i < count && !upload.error.code; i++)
        ask(&upload, i);
    proceed(&upload);
    loop_until(client, &upload.is_over);
    if (!upload.error.code)
        return 0;
    if (upload.error.status == 404 && upload.started == 0)
        return fail(error, TAKO_EREFUSED,
                    "%s takes no uploads; put the files on HTTPS, and name their manifest by url "
                    "and sha256",
                    client->origin);
    return fail_with(error, &upload.error);
}
