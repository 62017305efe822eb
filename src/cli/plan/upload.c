#include "cli/output.h"
#include "cli/plan/plan.h"

static const tako_artifact *artifact_to_send(const struct step *step)
{
    return verb_sends_spec(step->verb) ? step->document->artifact : NULL;
}

static int upload_to(const struct plan *plan, const char *space)
{
    struct session *session = plan->session;
    AUTO_FREE const tako_artifact **batch = xcalloc(plan->steps.count, sizeof(tako_artifact *));
    size_t count = 0;

    for (EACH_STEP(step, plan->steps))
        if (artifact_to_send(step) && streq(step->space, space))
            batch[count++] = artifact_to_send(step);
    progress("Uploading files");
    if (tako_artifact_upload(session->client, space, batch, count, &session->api) < 0)
        return api_failed(session);
    return 0;
}

int plan_upload(const struct plan *plan)
{
    json_auto_t *done = json_object();

    for (EACH_STEP(step, plan->steps)) {
        if (!artifact_to_send(step) || json_object_get(done, step->space))
            continue;
        if (upload_to(plan, step->space) < 0)
            return -1;
        json_object_set(done, step->space, json_null());
    }
    return 0;
}
