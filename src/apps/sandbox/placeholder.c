/* Until the sandbox is here, no code runs. */
#include "apps/logs.h"
#include "apps/sandbox.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"

int invocation_begin(struct invocation *out, struct version *version, enum role role,
                     enum entrance entrance, struct error *error)
{
    return error_set(error, "this Host cannot run code");
}
void invocation_end(struct invocation *invocation, bool reusable)
{
}
void version_retire(struct version *version, int64_t deadline)
{
}
void version_halt(struct version *version)
{
}
bool version_is_busy(const char *uid)
{
    return false;
}
int version_try(struct version *version, json_t **classes, const char **code, struct error *error)
{
    *code = "sandbox_unavailable";
    return error_set(error, "this Host cannot run code");
}
void sandboxes_start(void)
{
}
void sandboxes_stop(void)
{
}
void worker_log(const struct version *version, const char *level, const char *format, ...)
{
}
