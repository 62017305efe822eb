/* Applying a plan. After a failure the state stays as it was, and the next read corrects it. */
#include "provider/intents.h"
#include "provider/job.h"
#include "provider/state.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    DEFAULT_TIMEOUT_MS = 30 * 60 * 1000
};

void job_free(struct job *job)
{
    values_free(&job->prior);
    values_free(&job->next);
    values_free(&job->config);
    wish_free(&job->wish);
    tako_resource_free(job->current);
}

static tako_watch watch_of(const struct job *job)
{
    return (tako_watch){TAKO_INIT, .timeout_ms = MAX(1, job->deadline - clock_steady())};
}

int job_refresh(struct job *job, const char *uid)
{
    tako_resource *fresh = NULL;
    int code = tako_resource_get(&fresh, job->rpc->provider->client, uid, &job->error);

    tako_resource_free(job->current);
    job->current = fresh;
    return code;
}

static bool is_busy(const tako_resource *resource)
{
    return resource &&
           (resource->phase == TAKO_PHASE_PENDING || resource->phase == TAKO_PHASE_DELETING);
}

int job_settle(struct job *job)
{
    while (is_busy(job->current)) {
        AUTO_FREE char *id = xstrdup(job->current->last_operation);
        tako_watch watch = watch_of(job);
        int code = tako_operation_wait(NULL, job->rpc->provider->client, id, job->wish.inputs,
                                       &watch, &job->error);

        if (code < 0 && code != TAKO_EFAILED)
            return code;
        code = job_refresh(job, job->current->uid);
        if (code < 0 && code != TAKO_ENOTFOUND)
            return code;
        if (is_busy(job->current) && streq(id, job->current->last_operation))
            return fail(&job->error, TAKO_EPROTOCOL,
                        "the Host shows it as busy, and its Operation as over");
    }
    return 0;
}

int job_send(struct job *job, tako_change *change)
{
    struct provider *provider = job->rpc->provider;
    json_auto_t *note = intents_note(provider, job->wish.inputs_version);
    AUTO_OPERATION operation = NULL;
    tako_watch watch = watch_of(job);

    change->note = note;

    int code = tako_change_run(&operation, provider->client, change, &watch, &job->error);
    if (code < 0 || change->action == TAKO_DELETE)
        return code;
    return job_refresh(job, operation->resource_uid);
}

/* A Resource that was never made has no secrets to keep, so it is sent them again. */
int job_converge(struct job *job, bool rotates)
{
    const tako_resource *current = job->current;
    const struct wish *wish = &job->wish;

    if (current->phase == TAKO_PHASE_IDLE && !(rotates && wish->inputs) &&
        spec_same(wish->form, current->spec, wish->spec))
        return 0;

    tako_change change = wish_update(wish, current->uid, current->generation,
                                     rotates || current->observed_generation == 0);
    return job_send(job, &change);
}

int job_report(struct job *job, const char *summary)
{
    return rpc_failed(job->rpc, summary, &job->error,
                      job->error.code <= TAKO_EUNCERTAIN
                          ? "The next apply goes on from wherever the Host has got."
                          : NULL);
}

static int apply_update(struct job *job)
{
    static const char summary[] = "Cannot update the Resource";
    int64_t planned = state_generation(&job->prior);

    if (!is_unknown(values_get(&job->next, "generation")))
        return 0; /* nothing that the Host holds has changed */
    if (state_fetch(&job->current, job->rpc, &job->prior) < 0)
        return -1;
    if (job_settle(job) < 0)
        return job_report(job, summary);
    if (!job->current)
        return rpc_error(job->rpc, "", summary, "It has been deleted since the plan. Plan again.");
    if (job->current->generation != planned &&
        !spec_same(job->wish.form, job->current->spec, job->wish.spec))
        return rpc_error(job->rpc, "", summary,
                         "It has been changed since the plan, from generation %" PRId64
                         " to %" PRId64 ". Plan again.",
                         planned, job->current->generation);
    if (job_converge(job, !json_same(values_get(&job->prior, "private_inputs_version"),
                                     values_get(&job->next, "private_inputs_version"))) < 0)
        return job_report(job, summary);
    return 0;
}

static int apply(struct job *job)
{
    struct rpc *rpc = job->rpc;
    bool deletes = !job->next.exists, creates = !job->prior.exists;
    AUTO_FREE char *pointer =
        xasprintf("/timeouts/%s", deletes ? "delete" : (creates ? "create" : "update"));
    int64_t timeout = DEFAULT_TIMEOUT_MS;

    if (provider_check_connected(rpc) < 0 ||
        values_duration(&timeout, rpc, deletes ? &job->prior : &job->next, pointer) < 0)
        return -1;
    job->deadline = clock_steady() + timeout;
    if (deletes)
        return job_destroy(job);
    /* The plan has what ignore_changes keeps, and the configuration what is write-only. */
    values_copy(&job->next, &job->config, "private_inputs");
    if (wish_read(&job->wish, rpc, &job->next) < 0 ||
        (creates ? job_create(job) : apply_update(job)) < 0)
        return -1;
    if (job->current)
        state_set_results(&job->next, rpc, job->current);
    return 0;
}

int resource_apply(struct rpc *rpc)
{
    const ChangeRequest *request = rpc->request;
    ApplyResponse *response = rpc->response;
    CLEANUP(job_free) struct job job = {.rpc = rpc};

    if (values_read(&job.prior, rpc, &resource_block, request->prior) < 0 ||
        values_read(&job.next, rpc, &resource_block, request->next) < 0 ||
        values_read(&job.config, rpc, &resource_block, request->config) < 0)
        return -1;

    rpc->provider->is_applying = true;

    int result = apply(&job);

    response->state = values_write(rpc, result < 0 ? &job.prior : &job.next);
    return result;
}
