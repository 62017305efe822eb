#include "cli/package/report.h"

#include "cli/output.h"

void report_package(const struct session *session, const char *done, const json_t *package)
{
    const json_t *ref = json_object_get(package, "formRef");

    report(session, package, "%s %s/%s@%s, %s.", done, json_get_text(ref, "apiVersion"),
           json_get_text(ref, "kind"), json_get_text(ref, "definitionVersion"),
           json_get_text(package, "packageDigest"));
}
