/* Installing the Terraform and OpenTofu provider. */
#include "base/file.h"
#include "cli/output.h"

#include <libgen.h>
#include <unistd.h>

#define PROGRAM "terraform-provider-tako"

#if defined(__x86_64__)
#define PLATFORM "linux_amd64"
#elif defined(__aarch64__)
#define PLATFORM "linux_arm64"
#else
#define PLATFORM ""
#endif

/*
 * The lock file has the hash of what is installed, so that is a script which stays the same when
 * the program is built again, and is the same on every machine that has it in the same place.
 */
static void write_launcher(struct buf *out, const char *program)
{
    buf_puts(out, "#!/bin/sh\nexec '");
    for (const char *c = program; *c; c++)
        if (*c == '\'')
            buf_puts(out, "'\\''");
        else
            buf_putc(out, *c);
    buf_puts(out, "' \"$@\"\n");
}

static int install(const char *mirror, const char *registry, struct str launcher, json_t *paths,
                   struct error *error)
{
    AUTO_FREE char *path = xasprintf("%s/%s/tako/tako/%s/" PLATFORM "/" PROGRAM "_v%s", mirror,
                                     registry, tako_version(), tako_version());

    if (public_write(path, launcher, true, error) < 0)
        return -1;
    json_array_append_new(paths, json_string(path));
    return 0;
}

static int run_install(struct session *session)
{
    /* The source tako/tako stands for a different address in each tool. */
    static const char *const registries[] = {"registry.opentofu.org", "registry.terraform.io"};
    const char *given = flag_value(session, "dir"), *home = getenv("HOME");
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    struct error *error = &session->error;

    if (!*PLATFORM)
        return error_set(error, "the provider can be installed on x86-64 and ARM64 only");
    if (!self)
        return error_errno(error, "cannot tell where tako is");
    if (!given && !(home && *home))
        return error_set(error, "HOME is not set, so give a folder with --dir");

    AUTO_FREE char *mirror = given ? xstrdup(given) : xasprintf("%s/.terraform.d/plugins", home);
    AUTO_FREE char *program = xasprintf("%s/" PROGRAM, dirname(self));
    json_auto_t *paths = json_array();
    AUTO_BUF launcher = {0};

    if (access(program, X_OK) < 0)
        return error_errno(error, "cannot run %s", program);
    write_launcher(&launcher, program);
    for (size_t i = 0; i < COUNT(registries); i++)
        if (install(mirror, registries[i], buf_str(&launcher), paths, error) < 0)
            return -1;

    json_auto_t *result =
        json_pack("{ss ss sO}", "source", "tako/tako", "version", tako_version(), "paths", paths);
    report(session, result, "Installed the provider tako/tako %s in %s.", tako_version(), mirror);
    return 0;
}

const struct command command_provider_install = {
    .name = "provider install",
    .summary = "Put the provider where Terraform and OpenTofu find it",
    .description = "Both tools look in ~/.terraform.d/plugins before they ask a registry, so "
                   "`tofu init` and `terraform init` then find the source tako/tako offline. What "
                   "is put there starts the " PROGRAM " that lies beside tako.",
    .flags =
        FLAGS({"dir", 0, "DIR", "another folder, for a filesystem_mirror or -plugin-dir", false}),
    .examples = EXAMPLES({"For this user", "tako provider install"}),
    .run = run_install,
};
