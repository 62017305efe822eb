/* Form Packages, and the canonical documents that their publishers sign. */
#include "base/file.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/package/operator.h"
#include "cli/package/report.h"
#include "package/snapshot.h"

#include <unistd.h>

static int run_build(struct session *session)
{
    AUTO_PACKAGE *package = package_build(
        session->args[0], flag_value(session, "definition") ?: "definition.json", &session->error);

    if (!package)
        return -1;

    json_auto_t *result = package_report(package);
    report_package(session, "Built", result);
    return 0;
}

const struct command command_package_build = {
    .name = "package build",
    .arguments = "DIR",
    .summary = "Write the index that makes a folder a Form Package",
    .description = "Every file in DIR becomes part of the package. package-index.json is written "
                   "only if the result verifies, and the same files always give the same digest.",
    .flags = FLAGS({"definition", 0, "PATH",
                    "the Definition's path inside DIR, if not definition.json", false}),
    .examples =
        EXAMPLES({"From ./note/definition.json and its fixtures", "tako package build ./note"}),
    .run = run_build,
};

static int run_verify(struct session *session)
{
    AUTO_PACKAGE *package = package_load(session->args[0], &session->error);
    json_auto_t *result = package ? package_report(package) : NULL;

    if (!package || operator_check(session, package, result) < 0)
        return -1;
    report_package(session, "Verified", result);
    if (session->format != FORMAT_TABLE)
        return 0;

    const json_t *signature = json_object_get(result, "signature");
    const json_t *sequence = json_pointer_get(result, "/checkpoint/sequence");
    if (signature)
        say(STYLE_PLAIN, "Signed by %s at commit %s.",
            json_get_text(signature, "publisherIdentity"),
            json_get_text(signature, "sourceCommit"));
    if (sequence)
        say(STYLE_PLAIN, "Not revoked as of checkpoint %.0f.", json_number_value(sequence));
    else
        say(STYLE_DIM, "%s not checked.",
            signature ? "Revocation was" : "Its publisher and revocation were");
    return 0;
}

const struct command command_package_verify = {
    .name = "package verify",
    .arguments = "DIR",
    .summary = "Verify a Form Package, offline",
    .description = "Checks the files, the Definition, the fixtures and both digests, and runs "
                   "nothing.\n\nWith --policy, --trusted-root and --bundle it also checks who "
                   "signed the package. With --checkpoint, --checkpoint-bundle and --pin as well, "
                   "it checks that the package is not revoked.",
    .flags = FLAGS(FLAG_POLICY, FLAG_TRUSTED_ROOT,
                   {"bundle", 0, "FILE", "the package's Sigstore bundle", false},
                   {"checkpoint", 0, "FILE", "the pinned revocation checkpoint", false},
                   {"checkpoint-bundle", 0, "FILE", "that checkpoint's Sigstore bundle", false},
                   FLAG_PIN),
    .examples =
        EXAMPLES({"The content", "tako package verify ./note"},
                 {"And its publisher", "tako package verify ./note --bundle note.sigstore.json "
                                       "--policy policy.json --trusted-root root.json"}),
    .run = run_verify,
};

/* What `parse` makes of the file that an argument names. */
static json_t *argument_parse(struct session *session, size_t index,
                              json_t *(*parse)(struct str, struct error *))
{
    const char *path = session->args[index];
    AUTO_BUF text = {0};

    if (file_or_stdin_read(&text, &path, REVOCATION_MAX_BYTES, &session->error) < 0)
        return NULL;

    json_t *value = parse(buf_str(&text), &session->error);
    if (!value)
        error_prefix(&session->error, "%s", path);
    return value;
}

/* The exact bytes, which a signature will cover. Only a terminal gets them made safe. */
static int print_canonical(const json_t *value)
{
    AUTO_BUF text = {0};

    if (!value)
        return -1;
    json_write_canonical(&text, value);
    if (isatty(STDOUT_FILENO))
        print_text(buf_str(&text));
    else
        emit(stdout, &text);
    return 0;
}

static int run_canonical(struct session *session)
{
    json_auto_t *value = argument_parse(session, 0, document_parse);

    if (!value || !flag_given(session, "digest"))
        return print_canonical(value);

    json_auto_t *result = json_pack("{ss}", "digest", digest_json(value).text);
    report(session, result, "%s", json_get_text(result, "digest"));
    return 0;
}

const struct command command_package_canonical = {
    .name = "package canonical",
    .arguments = "FILE",
    .summary = "Print a JSON document in its canonical form",
    .description = "That form, RFC 8785, is what a digest or a signature covers.",
    .flags = FLAGS({"digest", 0, NULL, "print its digest instead", false}),
    .examples =
        EXAMPLES({"The bytes to sign", "tako package canonical note/package-index.json > subject"},
                 {"An Interface's schemaDigest", "tako package canonical --digest interface.json"}),
    .run = run_canonical,
};

static int run_checkpoint(struct session *session)
{
    json_auto_t *previous = NULL, *entry = NULL;

    if (session->arg_count == 1)
        return error_set(&session->error, "give both PREVIOUS and STATEMENT, or neither");
    if (session->arg_count &&
        (!(previous = argument_parse(session, 0, revocation_parse_checkpoint)) ||
         !(entry = argument_parse(session, 1, revocation_entry))))
        return -1;

    json_auto_t *next = revocation_append(previous, entry, &session->error);
    return next ? print_canonical(next) : error_prefix(&session->error, "the next checkpoint");
}

const struct command command_package_checkpoint = {
    .name = "package checkpoint",
    .arguments = "[PREVIOUS] [STATEMENT]",
    .summary = "Print the next revocation checkpoint, for its publisher to sign",
    .description = "Both files must be canonical already. Without them it prints the empty "
                   "checkpoint that starts every chain.",
    .examples =
        EXAMPLES({"Start a chain", "tako package checkpoint > 0.json"},
                 {"Revoke a package", "tako package checkpoint 0.json statement.json > 1.json"}),
    .run = run_checkpoint,
};

static int run_snapshot(struct session *session)
{
    AUTO_FREE char *folder = folder_of(session->args[0]);
    json_auto_t *input = argument_parse(session, 0, document_parse);

    if (!input)
        return -1;

    json_auto_t *result = snapshot_compile(input, folder);
    const json_t *diagnostics = json_object_get(result, "diagnostics");
    if (diagnostics && session->format == FORMAT_TABLE)
        print_rows(session, diagnostics, "SUBJECT,POINTER,CODE,MESSAGE",
                   (const char *[]){"/subject", "/pointer", "/code", "/message"}, "");
    else
        print_data(session->format, result);
    return diagnostics ? EXIT_FAILURE : 0;
}

const struct command command_package_snapshot = {
    .name = "package snapshot",
    .arguments = "FILE",
    .summary = "Check that a set of packages and contracts is closed",
    .description =
        "FILE lists packages, Interfaces and Bindings by path and digest, and one default FormRef "
        "for each kind. Every reference among them must resolve exactly.",
    .examples = EXAMPLES({"Print the set, or every fault in it", "tako package snapshot set.json"}),
    .run = run_snapshot,
};
