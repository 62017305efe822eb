/* The packages that a Host serves Host API v1 from. The Host verifies all that is sent. */
#include "cli/catalog.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/package/operator.h"
#include "cli/package/report.h"
#include "package/inventory.h"
#include "wire/v1.h"

enum {
    MAX_FILE_BYTES = 32 * MIB
};

#define FLAGS_OF_PUBLISHER                                                                         \
    FLAG_POLICY, FLAG_TRUSTED_ROOT,                                                                \
        {"checkpoint", 0, "FILE", "the publisher's revocation checkpoint", false},                 \
    {                                                                                              \
        "checkpoint-bundle", 0, "FILE", "that checkpoint's Sigstore bundle", false                 \
    }

static int add_file(json_t *object, const char *key, struct session *session, const char *flag)
{
    AUTO_BUF text = {0};

    if (operator_read_flag(&text, session, flag, MAX_FILE_BYTES) < 0)
        return -1;
    if (json_object_set_new(object, key, json_stringn(buf_str(&text).ptr, text.len)) < 0)
        return error_set(&session->error, "%s is not UTF-8", flag_value(session, flag));
    return 0;
}

static int add_publisher(json_t *body, struct session *session)
{
    json_t *publisher = json_object();

    json_object_set_new(body, "publisher", publisher);
    return add_file(publisher, "policy", session, "policy") < 0 ||
                   add_file(publisher, "trustedRoot", session, "trusted-root") < 0 ||
                   add_file(publisher, "checkpoint", session, "checkpoint") < 0
               ? -1
               : add_file(publisher, "checkpointBundle", session, "checkpoint-bundle");
}

static bool names_publisher(const struct session *session)
{
    return flag_given(session, "policy") || flag_given(session, "trusted-root") ||
           flag_given(session, "checkpoint") || flag_given(session, "checkpoint-bundle");
}

static int add_trust(json_t *body, struct session *session)
{
    if (!flag_given(session, "unsigned")) {
        if (add_publisher(body, session) == 0 && add_file(body, "bundle", session, "bundle") == 0)
            return 0;
        return hint(session, "a package of your own, which nobody has signed, takes --unsigned");
    }
    if (names_publisher(session) || flag_given(session, "bundle"))
        return error_set(&session->error, "--unsigned cannot go with a publisher's files");
    return json_object_set_new(body, "unsigned", json_true());
}

/* The usual advice for these refusals is about Resources of v2. `ref` is NULL for a revocation. */
static int advise(struct session *session, const json_t *ref)
{
    if (streq(session->api.problem, "resource_busy"))
        return hint(session, "run the command again");
    if (streq(session->api.problem, "forbidden"))
        return hint(session, "it takes an admin's token; `tako whoami` shows whose this is");
    if (streq(session->api.problem, "unsupported_form") && ref && v1_is_takoforms(ref))
        return hint(session, "only a driver can serve this Form through v1; `tako forms` lists "
                             "those of v2");
    if (streq(session->api.problem, "unsupported_form"))
        return hint(session, "a Form needs a driver, or a --target among WorkerBundle, "
                             "StaticAssetBundle, SQLiteMigrationSet, SQLiteDatabase and "
                             "SQLiteMigrationApplication");
    if (streq(session->api.problem, "name_conflict"))
        return hint(session, "give the Definition a new definitionVersion, and build it again");
    return -1;
}

static int run_install(struct session *session)
{
    /* Here too, so that a fault is named by its path on this machine. */
    AUTO_PACKAGE *package = package_load(session->args[0], &session->error);
    json_auto_t *body = json_pack("{ss*}", "target", flag_value(session, "target"));
    AUTO_INVENTORY(inventory);

    if (!package || add_trust(body, session) < 0 ||
        inventory_take(&inventory, session->args[0], &session->error) < 0 ||
        json_object_set_new(body, "files",
                            inventory_pack(&inventory, MAX_FILE_BYTES, &session->error)) < 0)
        return -1;

    json_auto_t *answer = extension_ask(session, "POST", V1_EXTENSION "/packages", body);
    if (!answer)
        return advise(session, package->form_ref);
    report_package(session, "Installed", answer);
    return 0;
}

const struct command command_package_install = {
    .name = "package install",
    .arguments = "DIR",
    .summary = "Have the Host serve a Form Package through Host API v1",
    .description = "For admins. The Host verifies the package, its signature and the publisher's "
                   "checkpoint, and binds the exact FormRef to a built-in target or to the driver "
                   "that describes it. The first install turns Host API v1 on.",
    .flags =
        FLAGS(FLAGS_OF_PUBLISHER, {"bundle", 0, "FILE", "the package's Sigstore bundle", false},
              {"unsigned", 0, NULL, "vouch for it yourself, in place of a publisher", false},
              {"target", 0, "KIND", "bind a Form of your own to this built-in target", false}),
    .examples = EXAMPLES({"Your own, behind a driver", "tako package install ./note --unsigned"},
                         {"A publisher's",
                          "tako package install ./database --bundle database.sigstore.json "
                          "--policy policy.json --trusted-root root.json --checkpoint "
                          "checkpoint.json --checkpoint-bundle checkpoint.sigstore.json"}),
    .run = run_install,
};

static int run_list(struct session *session)
{
    json_auto_t *rows = extension_list(session, V1_EXTENSION "/packages", NULL);

    if (!rows)
        return -1;
    print_rows(session, rows, "GROUP,KIND,VERSION,TARGET,REVOKED,DIGEST",
               (const char *[]){"/formRef/apiVersion", "/formRef/kind",
                                "/formRef/definitionVersion", "/target", "/revoked",
                                "/packageDigest"},
               "No package is installed, so Host API v1 is off.");
    return 0;
}

const struct command command_package_list = {
    .name = "package list",
    .summary = "List the Host's installed Form Packages",
    .examples = EXAMPLES({"With their publishers", "tako package list -o yaml"}),
    .run = run_list,
};

static int run_revoke(struct session *session)
{
    const char *digest = session->arg_count ? session->args[0] : NULL;
    json_auto_t *body = json_pack("{ss*}", "packageDigest", digest);
    json_t *package;
    size_t i;

    if ((digest != NULL) == names_publisher(session))
        return error_set(&session->error, "give either a DIGEST or a publisher's checkpoint");
    if ((digest ? confirm(session, "Revoke %s? That cannot be undone.", digest)
                : add_publisher(body, session)) < 0)
        return -1;

    json_auto_t *answer = extension_ask(session, "POST", V1_EXTENSION "/revocations", body);
    if (!answer)
        return advise(session, NULL);
    if (session->format != FORMAT_TABLE) {
        print_data(session->format, answer);
        return 0;
    }
    if (!digest)
        say(STYLE_PLAIN, "The Host has pinned checkpoint %.0f.",
            json_number_value(json_pointer_get(answer, "/checkpoint/sequence")));
    json_array_foreach(json_object_get(answer, "revoked"), i, package)
        report_package(session, "Revoked", package);
    return 0;
}

const struct command command_package_revoke = {
    .name = "package revoke",
    .arguments = "[DIGEST]",
    .summary = "Stop creates and updates of an installed package's Form",
    .description =
        "For admins. Its Resources can still be read and deleted. In place of a DIGEST, "
        "give a publisher's next checkpoint: the Host pins it, and revokes what it lists.",
    .flags = FLAGS(FLAGS_OF_PUBLISHER),
    .examples = EXAMPLES({"On your own word", "tako package revoke \"$digest\" --yes"},
                         {"On the publisher's",
                          "tako package revoke --policy policy.json --trusted-root root.json "
                          "--checkpoint 1.json --checkpoint-bundle 1.sigstore.json"}),
    .run = run_revoke,
};
