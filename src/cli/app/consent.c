/* What a deploy asks before it changes anything. */
#include "base/clock.h"
#include "cli/app/expand.h"
#include "cli/input.h"
#include "cli/remote.h"

#include <inttypes.h>

/* A mistyped `fetch` must not take a site down unnoticed. */
static int confirm_address_loss(const struct expansion *expansion)
{
    const json_t *endpoint = app_part(expansion->app, "endpoint");

    if (!endpoint || !plan_dooms(expansion->plan, endpoint))
        return 0;
    return confirm(expansion->app->session,
                   "The default export at %s has no `fetch` handler. Give up the address of %s?",
                   expansion->code->place, expansion->app->name);
}

/* A queue's retention also applies to the messages that it has. */
static int confirm_message_loss(struct session *session, const struct step *step)
{
    int64_t seconds = json_get_int(step->document->spec, RETENTION);
    struct remote queue = {.session = session, .name = step->name, .uid = step->uid};
    AUTO_REPLY status = {0};

    if (seconds >= json_get_int(step->current->spec, RETENTION))
        return 0;
    if (remote_call(&queue, "status", json_object(), (struct str){0}, &status) < 0)
        return -1;

    int64_t oldest = json_get_int(status.result, "oldestTimestampMillis");

    if (!oldest || oldest + seconds * 1000 > clock_now())
        return 0;
    return confirm(session,
                   "%s has messages older than its new " RETENTION " of %" PRId64
                   ", and they will be lost. Deploy?",
                   step->name, seconds);
}

int confirm_losses(const struct expansion *expansion)
{
    for (EACH_STEP(step, expansion->plan->steps))
        if (step->verb == VERB_UPDATE && confirm_message_loss(expansion->app->session, step) < 0)
            return -1;
    return confirm_address_loss(expansion);
}
