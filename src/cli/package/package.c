/* Building and verifying Form Packages. */
#include "package/package.h"

#include "cli/output.h"

static int run_verify(struct session *session)
{
    AUTO_PACKAGE *package = package_load(session->args[0], &session->error);

    if (!package)
        return -1;

    json_auto_t *result = package_report(package);
    report(session, result, "Verified %s.", package->digest.text);
    return 0;
}

const struct command command_package_verify = {
    .name = "package verify",
    .arguments = "DIR",
    .summary = "Verify a Form Package, offline",
    .examples = EXAMPLES({"The content", "tako package verify ./note"}),
    .run = run_verify,
};
