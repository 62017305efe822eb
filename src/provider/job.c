#include "provider/job.h"

void job_free(struct job *job)
{
    values_free(&job->prior);
    values_free(&job->next);
    values_free(&job->config);
    wish_free(&job->wish);
    tako_resource_free(job->current);
}

int job_refresh(struct job *job, const char *uid)
{
    tako_resource *fresh = NULL;
    int code = tako_resource_get(&fresh, job->rpc->provider->client, uid, &job->error);

    tako_resource_free(job->current);
    job->current = fresh;
    return code;
}

int job_settle(struct job *job)
{
    while (resource_is_busy(job->current)) {
        AUTO_FREE char *id = xstrdup(job->current->last_operation);
        int code = tako_operation_wait(NULL, job->rpc->provider->client, id, job->wish.inputs, NULL,
                                       &job->error);

        if (code < 0 && code != TAKO_EFAILED)
            return code;
        code = job_refresh(job, job->current->uid);
        if (code < 0 && code != TAKO_ENOTFOUND)
            return code;
        if (resource_is_busy(job->current) && streq(id, job->current->last_operation))
            return fail(&job->error, TAKO_EPROTOCOL,
                        "the Host shows it as busy, and its Operation as over");
    }
    return 0;
}

int job_send(struct job *job, tako_change *change)
{
    struct provider *provider = job->rpc->provider;
    AUTO_OPERATION operation = NULL;
    int code = tako_change_run(&operation, provider->client, change, NULL, &job->error);

    if (code < 0 || change->action == TAKO_DELETE)
        return code;
    return job_refresh(job, operation->resource_uid);
}

/* What a failed change left of the secrets is unknown, so a repair sends them again. */
int job_converge(struct job *job, bool rotates)
{
    const tako_resource *current = job->current;
    const struct wish *wish = &job->wish;

    if (current->phase == TAKO_PHASE_IDLE && !(rotates && wish->inputs) &&
        spec_same(wish->form, current->spec, wish->spec))
        return 0;

    tako_change change = wish_update(wish, current->uid, current->generation,
                                     rotates || current->phase == TAKO_PHASE_ERROR);
    return job_send(job, &change);
}

int job_report(struct job *job, const char *summary)
{
    return rpc_failed(job->rpc, summary, &job->error,
                      job->error.code <= TAKO_EUNCERTAIN
                          ? "The next apply goes on from wherever the Host has got."
                          : NULL);
}
