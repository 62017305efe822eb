/*
 * A message's retries end when it expires, so the default ones are fitted into its retention. Times
 * are those of a lone message, which waits out the batch's timeout before each try.
 */
#include "cli/app/retries.h"

#include "cli/output.h"

#include <inttypes.h>
#include <sys/param.h>

#define RETRIES "maxRetries"
#define RETRY_DELAY "retryDelaySeconds"

enum {
    USUAL_RETRIES = 100,
    USUAL_DELAY_SECONDS = 60,
    FEW_RETRIES = 10, /* rather than have fewer, the delay is shortened */
};

struct timing {
    int64_t retention, first_delay, batch_timeout, retries, delay;
};

/* The Forms refuse what is out of range. Until then, it must not overflow. */
static int64_t number_at(const json_t *settings, const char *key)
{
    return (int64_t)MAX(0, MIN(json_number_value(json_object_get(settings, key)), 1 << 30));
}

static struct timing timing_of(const json_t *consume, const json_t *queue)
{
    return (struct timing){number_at(queue, RETENTION), number_at(queue, "deliveryDelaySeconds"),
                           number_at(consume, "maxBatchTimeoutSeconds"),
                           number_at(consume, RETRIES), number_at(consume, RETRY_DELAY)};
}

void retries_choose(json_t *consume, const json_t *queue)
{
    struct timing t = timing_of(consume, queue);
    bool has_retries = json_object_get(consume, RETRIES);
    /* The other half is for the handler's own time, and for a backlog. */
    int64_t room = MAX(0, (t.retention - t.first_delay - t.batch_timeout) / 2);

    if (!json_object_get(consume, RETRY_DELAY)) {
        int64_t each = room / (has_retries ? MAX(t.retries, 1) : FEW_RETRIES) - t.batch_timeout;

        t.delay = MAX(has_retries ? 0 : 1, MIN(each, USUAL_DELAY_SECONDS));
        json_object_set_new(consume, RETRY_DELAY, json_integer(t.delay));
    }
    if (!has_retries) {
        t.retries = MIN(room / MAX(t.delay + t.batch_timeout, 1), USUAL_RETRIES);
        json_object_set_new(consume, RETRIES, json_integer(t.retries));
    }
}

static void note_choice(const json_t *consume, const json_t *queue)
{
    struct timing t = timing_of(consume, queue);

    note(STYLE_DIM,
         "%s gets " RETRIES " %" PRId64 " and " RETRY_DELAY " %" PRId64
         ", to end within its " RETENTION " of %" PRId64 ".",
         json_get_text(consume, "queue"), t.retries, t.delay, t.retention);
}

static int refuse_delay(const struct config *config, const char *binding, struct timing t)
{
    AUTO_FREE char *origin = xasprintf("/queues/%s/deliveryDelaySeconds", binding);

    config_fault(config, origin,
                 "messages of %s would expire undelivered: deliveryDelaySeconds is %" PRId64
                 ", and " RETENTION " is %" PRId64,
                 binding, t.first_delay, t.retention);
    return hint(config->session, "raise the retention, or lower the delay");
}

int retries_check(const struct config *config)
{
    const char *binding;
    json_t *queue;

    json_object_foreach(json_object_get(config->root, "queues"), binding, queue) {
        json_auto_t *consume = config_consumer(config, binding);
        const json_t *given = json_object_get(queue, "consume");
        struct timing t = timing_of(consume, queue);

        if (t.first_delay >= t.retention)
            return refuse_delay(config, binding, t);
        if (!consume)
            continue;
        if ((!json_object_get(given, RETRIES) && t.retries < USUAL_RETRIES) ||
            (!json_object_get(given, RETRY_DELAY) && t.delay < USUAL_DELAY_SECONDS))
            note_choice(consume, queue);
    }
    return 0;
}
