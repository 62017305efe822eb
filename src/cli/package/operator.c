/* The operator's side of trust: policies, bundles, checkpoints and the file that holds a pin. */
#include "cli/package/operator.h"

#include "base/file.h"
#include "cli/output.h"

#include <errno.h>

enum {
    MAX_FILE_BYTES = 4 * MIB
};

int operator_read_flag(struct buf *out, struct session *session, const char *name, size_t max)
{
    const char *path = flag_value(session, name);

    if (!path)
        return error_set(&session->error, "--%s is needed too: nothing is trusted by default",
                         name);
    return file_read(out, path, max, &session->error);
}

static int publisher_read(struct publisher *out, struct session *session)
{
    AUTO_BUF policy = {0};
    AUTO_BUF root = {0};

    if (operator_read_flag(&policy, session, "policy", MAX_FILE_BYTES) < 0 ||
        operator_read_flag(&root, session, "trusted-root", MAX_FILE_BYTES) < 0)
        return -1;
    return publisher_parse(out, buf_str(&policy), buf_str(&root), &session->error);
}

/* The file is {policy, pin}, since a pin holds for one policy. With no file, `out` stays NULL. */
static int pin_read(json_t **out, struct session *session, const struct publisher *publisher)
{
    const char *path = flag_value(session, "pin");
    AUTO_BUF text = {0};

    if (operator_read_flag(&text, session, "pin", MAX_FILE_BYTES) < 0)
        return path && errno == ENOENT ? 0 : -1;

    json_auto_t *file = document_parse(buf_str(&text), &session->error);
    if (!file || shape_check("pin", json_object_get(file, "pin"), &session->error) < 0)
        return error_prefix(&session->error, "%s holds no pin", path);
    if (!json_same(json_object_get(file, "policy"), publisher->policy))
        return error_set(&session->error, "%s is the pin of another publisher policy", path);
    *out = json_incref(json_object_get(file, "pin"));
    return 0;
}

static int check_not_revoked(struct session *session, const struct publisher *publisher,
                             const struct package *package, json_t *result)
{
    AUTO_BUF text = {0};
    AUTO_BUF bundle = {0};
    json_auto_t *pin = NULL;

    if (operator_read_flag(&text, session, "checkpoint", REVOCATION_MAX_BYTES) < 0 ||
        operator_read_flag(&bundle, session, "checkpoint-bundle", MAX_FILE_BYTES) < 0 ||
        pin_read(&pin, session, publisher) < 0)
        return -1;

    AUTO_CHECKPOINT *checkpoint =
        checkpoint_reopen(publisher, buf_str(&text), buf_str(&bundle), pin, &session->error);
    if (!checkpoint)
        return hint(session, "a newer checkpoint is pinned with `tako package advance`");
    if (checkpoint_revokes(checkpoint, package->form_ref, package->digest.text, &session->error))
        return -1;
    return json_object_set(result, "checkpoint", pin);
}

int operator_check(struct session *session, const struct package *package, json_t *result)
{
    bool revocation = flag_given(session, "checkpoint") ||
                      flag_given(session, "checkpoint-bundle") || flag_given(session, "pin");
    AUTO_PUBLISHER publisher = {0};
    AUTO_BUF bundle = {0};

    if (!revocation && !flag_given(session, "policy") && !flag_given(session, "trusted-root") &&
        !flag_given(session, "bundle"))
        return 0;
    if (publisher_read(&publisher, session) < 0 ||
        operator_read_flag(&bundle, session, "bundle", MAX_FILE_BYTES) < 0)
        return -1;

    json_t *signature =
        publisher_verify(&publisher, buf_str(&package->subject), buf_str(&bundle), &session->error);
    if (!signature)
        return -1;
    json_object_set_new(result, "signature", signature);
    return revocation ? check_not_revoked(session, &publisher, package, result) : 0;
}

static int run_advance(struct session *session)
{
    AUTO_FREE char *folder = folder_of(flag_value(session, "pin") ?: ".");
    /* Two runs that read one pin could each accept another successor. */
    AUTO_FD lock = folder_hold(folder, &session->error);
    AUTO_PUBLISHER publisher = {0};
    AUTO_BUF text = {0};
    AUTO_BUF bundle = {0};
    json_auto_t *held = NULL;

    if (lock < 0 || publisher_read(&publisher, session) < 0 ||
        operator_read_flag(&bundle, session, "bundle", MAX_FILE_BYTES) < 0 ||
        pin_read(&held, session, &publisher) < 0 ||
        file_read(&text, session->args[0], REVOCATION_MAX_BYTES, &session->error) < 0)
        return -1;

    AUTO_CHECKPOINT *checkpoint =
        checkpoint_advance(&publisher, buf_str(&text), buf_str(&bundle), held, &session->error);
    if (!checkpoint)
        return -1;

    const json_t *pin = checkpoint_pin(checkpoint);
    json_auto_t *file = json_pack("{sO sO}", "policy", publisher.policy, "pin", pin);
    if (file_replace_json(flag_value(session, "pin"), file, &session->error) < 0)
        return -1;
    report(session, pin, "Pinned checkpoint %.0f, %s.",
           json_number_value(json_object_get(pin, "sequence")), json_get_text(pin, "digest"));
    return 0;
}

const struct command command_package_advance = {
    .name = "package advance",
    .arguments = "CHECKPOINT",
    .summary = "Accept a publisher's next revocation checkpoint",
    .description = "The checkpoint must be signed by the publisher and directly follow the pinned "
                   "one. Without a pin file, only the start of a chain is accepted. A rollback, a "
                   "skip or a fork leaves the pin as it is.",
    .flags = FLAGS(FLAG_POLICY, FLAG_TRUSTED_ROOT,
                   {"bundle", 0, "FILE", "the checkpoint's Sigstore bundle", false}, FLAG_PIN),
    .examples = EXAMPLES({"Move the pin on by one",
                          "tako package advance checkpoint.json --bundle checkpoint.sigstore.json "
                          "--policy policy.json --trusted-root root.json --pin pin.json"}),
    .run = run_advance,
};
