/* Asking the Host what it would say to a change. */
#include "client/call.h"
#include "client/intent.h"

struct preview {
    tako_call_cb done;
    void *payload;
};

static void check_preview(json_t *answer, const tako_error *error, void *payload)
{
    AUTO_FREE struct preview *preview = payload;
    tako_error invalid;

    if (answer && (!json_is_boolean(json_object_get(answer, "valid")) ||
                   !json_is_array(json_object_get(answer, "errors")))) {
        fail(&invalid, TAKO_EPROTOCOL, "the Host's Preview lacks `valid` or `errors`");
        error = &invalid;
    }
    preview->done(error ? NULL : answer, error, preview->payload);
}

int tako_change_preview_start(tako_client *client, const tako_change *change, tako_call_cb done,
                              void *payload, tako_error *error)
{
    if (intent_check(change, error) < 0)
        return TAKO_EINVALID;

    json_auto_t *body = json_pack("{ss so*}", "action", action_names[change->action], "input",
                                  intent_body(change, change->private_inputs));
    tako_call call = {TAKO_INIT, .method = "POST", .path = "/previews", .body = body};
    struct preview *preview = xmalloc(sizeof *preview);

    *preview = (struct preview){done, payload};
    if (change->action != TAKO_CREATE) {
        json_object_set_new(body, "uid", json_string(change->uid));
        json_object_set_new(body, "expectedGeneration", json_integer(change->generation));
    }

    int code = call_start(client, &call, &(struct call_terms){.harmless = true}, check_preview,
                          preview, error);
    if (code < 0)
        free(preview);
    return code;
}

int tako_change_preview(tako_json **out, tako_client *client, const tako_change *change,
                        tako_error *error)
{
    struct awaited_call awaited = {.out = out, .error = error};

    return call_await(client, &awaited,
                      tako_change_preview_start(client, change, call_keep_answer, &awaited, error));
}
