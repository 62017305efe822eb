/*
 * A job takes a change, or an Operation that already exists, to its end.
 *
 *   tako_change_start -> unrecorded -> changes_admit -> send -> on_answer -> finish
 *   tako_journal_resume ---------------------------------^       ^    |
 *   tako_operation_start -----------------------------> poll or replenish
 *
 * 1. Nothing is sent before the journal has synced its intent.
 * 2. An intent leaves the journal only after `done` has returned, and only if a later run could do
 *    nothing more for it.
 */
#include "client/call.h"
#include "client/intent.h"
#include "client/journal.h"

#include <stdio.h>

enum {
    BATCH_ROUNDS = 4, /* a batch is this many times the requests in flight */
    FIRST_POLL_MS = 4,
    MAX_POLL_MS = 1000,
    MAX_REPLENISHMENTS = 3,
    WINDOW_MARGIN_PERCENT = 10, /* of the replay window, left for transit and for clocks */
    CLOCK_STEP_MS = 2000,
};

struct job {
    struct timer timer;
    STAILQ_ENTRY(job) link;
    tako_client *client;
    tako_watch watch;
    json_t *private_inputs;

    json_t *record; /* NULL if the job only follows an Operation */
    tako_intent intent;

    char *operation_id;          /* NULL until the Host has accepted */
    tako_operation *operation;   /* as last seen */
    int64_t first_seen, give_up; /* by clock_steady(); the second is 0 for never */
    int replenishments;
};

static void on_answer(json_t *answer, const tako_error *error, void *payload);

static void job_free(struct job *job)
{
    tako_operation_free(job->operation);
    json_decref(job->private_inputs);
    json_decref(job->record);
    free(job->operation_id);
    free(job);
}

static bool has_ended(const tako_operation *operation)
{
    return operation && op_status_is_terminal((enum op_status)operation->status);
}

static bool stays_in_journal(const struct job *job, tako_code code)
{
    if (code == TAKO_EUNCERTAIN || code == TAKO_EPENDING || code == TAKO_EINPUT)
        return true;
    if (job->intent.change.keep)
        return job->operation_id || code == TAKO_EEXPIRED;
    return code == TAKO_OK && !has_ended(job->operation) && job->intent.had_private_inputs;
}

static void finish(struct job *job, const tako_error *error)
{
    if (job->watch.done)
        job->watch.done(job->operation, error, job->watch.payload);
    if (job->record && !stays_in_journal(job, error ? error->code : TAKO_OK))
        tako_journal_forget(job->client, job->intent.change.key);
    job_free(job);
}

/* Ends a job whose last request failed, with the code that says how far the change has got. */
static void abandon(struct job *job, const tako_error *cause)
{
    tako_error error = *cause;

    if (job->operation_id && job->record && cause->code == TAKO_ENOTFOUND) {
        error.code = TAKO_EEXPIRED;
        snprintf(error.message, sizeof error.message,
                 "the Host accepted the change, and no longer shows its Operation %s",
                 job->operation_id);
    } else if (job->operation || (job->operation_id && job->record)) {
        error.code = after_prefix(cause->problem, "private_inputs_") ? TAKO_EINPUT : TAKO_EPENDING;
        snprintf(error.message, sizeof error.message,
                 "stopped waiting for the Operation %s: %.800s", job->operation_id, cause->message);
    }
    finish(job, &error);
}

static void poll_operation(struct timer *timer)
{
    struct job *job = CONTAINER(timer, struct job, timer);
    AUTO_FREE char *path = xasprintf("/operations/%s", job->operation_id);
    tako_error error;

    if (call_start(job->client, &(tako_call){TAKO_INIT, .path = path},
                   &(struct call_terms){.give_up = job->give_up}, on_answer, job, &error) < 0)
        abandon(job, &error);
}

static void on_replenished(json_t *answer, const tako_error *error, void *payload)
{
    struct job *job = payload;

    if (error && streq(error->problem, "operation_terminal"))
        poll_operation(&job->timer);
    else
        on_answer(answer, error, job);
}

static int put_private_inputs(tako_client *client, const char *id, const json_t *private_inputs,
                              int64_t give_up, tako_call_cb done, void *payload, tako_error *error)
{
    AUTO_FREE char *path = xasprintf("/operations/%s/private-inputs", id);
    json_auto_t *body = json_pack("{sO}", "privateInputs", private_inputs);
    tako_call call = {TAKO_INIT, .method = "PUT", .path = path, .body = body};

    return call_start(client, &call, &(struct call_terms){.give_up = give_up}, done, payload,
                      error);
}

static void replenish(struct job *job)
{
    tako_error error;

    if (!job->private_inputs || job->replenishments++ == MAX_REPLENISHMENTS) {
        fail(&error, TAKO_EINPUT, "the Operation %s waits for its private inputs to be sent again",
             job->operation_id);
        finish(job, &error);
    } else if (put_private_inputs(job->client, job->operation_id, job->private_inputs, job->give_up,
                                  on_replenished, job, &error) < 0) {
        abandon(job, &error);
    }
}

static void report_failure(struct job *job)
{
    const tako_operation *operation = job->operation;
    const char *code = operation->error_code ? operation->error_code : "failed";
    tako_error error;

    fail(&error, TAKO_EFAILED, "%.800s (%s; effect: %s)",
         operation->error_message ? operation->error_message : "the Operation failed", code,
         operation->effect);
    snprintf(error.problem, sizeof error.problem, "%s", code);
    finish(job, &error);
}

/* Each pause is a quarter of the time so far, which bounds how late the end is seen. */
static void poll_later(struct job *job)
{
    const tako_operation *operation = job->operation;
    int64_t now = clock_steady(), left = job->give_up ? job->give_up - now : NEVER;
    int64_t pause = FIRST_POLL_MS + (now - job->first_seen) / 4;
    tako_error error;

    if (left > 0) {
        pause = pause < MAX_POLL_MS ? pause : MAX_POLL_MS;
        loop_schedule(job->client, &job->timer, pause < left ? pause : left);
        return;
    }
    fail(&error, TAKO_EPENDING, "timed out while the Operation %s is %s%s%s", operation->id,
         op_status_names[operation->status], operation->error_message ? ": " : "",
         operation->error_message ? operation->error_message : "");
    finish(job, &error);
}

static void advance(struct job *job)
{
    const tako_operation *operation = job->operation;
    tako_error error;

    if (operation->status == TAKO_STATUS_UNKNOWN) {
        const char *status = json_get_text(operation->json, "status");

        fail(&error, TAKO_EPROTOCOL, "its status (%.64s), action or effect is not one we know",
             status ? status : "none");
        abandon(job, &error);
    } else if (operation->status == TAKO_FAILED) {
        report_failure(job);
    } else if (operation->status == TAKO_WAITING_INPUT) {
        replenish(job);
    } else if (operation->status == TAKO_SUCCEEDED || job->watch.no_wait) {
        finish(job, NULL);
    } else {
        poll_later(job);
    }
}

static bool is_ours(const struct job *job, const tako_operation *operation)
{
    const tako_change *change = &job->intent.change;

    if (job->operation_id)
        return streq(job->operation_id, operation->id);
    return operation->action == change->action &&
           (change->action == TAKO_CREATE || streq(change->uid, operation->resource_uid));
}

static void start_watch(struct job *job)
{
    int64_t timeout = job->watch.timeout_ms;

    job->first_seen = clock_steady();
    if (timeout > 0 && timeout < JSON_MAX_INTEGER) /* beyond that, the sum might overflow */
        job->give_up = earlier_of(job->give_up, job->first_seen + timeout);
}

static void on_answer(json_t *answer, const tako_error *error, void *payload)
{
    AUTO_OPERATION operation = NULL;
    struct job *job = payload;
    tako_error cause;

    if (error) {
        abandon(job, error);
        return;
    }
    if (tako_operation_from_json(&operation, answer, &cause) < 0 ||
        (!is_ours(job, operation) &&
         fail(&cause, TAKO_EPROTOCOL, "the Host answered with another request's Operation"))) {
        if (!job->operation_id)
            fail(&cause, TAKO_EUNCERTAIN, "the Host may have accepted the change: %s",
                 cause.message);
        abandon(job, &cause);
        return;
    }

    bool ended = has_ended(operation);

    if (job->record && (ended ? job->intent.change.keep : !job->operation_id))
        journal_accepted(job->client->journal, job->intent.change.key, operation, ended);
    if (!job->operation_id)
        job->operation_id = xstrdup(operation->id);
    if (!job->operation)
        start_watch(job);
    tako_operation_free(job->operation);
    job->operation = TAKE(operation);
    if (!ended && job->watch.progress)
        job->watch.progress(job->operation, job->watch.payload);
    advance(job);
}

/* When replay must stop. A clock that was set back leaves no way to tell, so that is now. */
static int64_t replay_deadline(const struct job *job)
{
    int64_t seconds = job->client->discovery.replay_window_seconds, promised, first_sent = 0;
    int64_t now = clock_now();

    if (json_to_uint(json_object_get(job->record, "window"), &promised) && promised < seconds)
        seconds = promised;
    json_to_uint(json_object_get(job->record, "firstSent"), &first_sent);
    if (first_sent > now + CLOCK_STEP_MS)
        return now;
    return first_sent + seconds * 10 * (100 - WINDOW_MARGIN_PERCENT);
}

static void send_change(struct job *job)
{
    static const char *const methods[] = {"POST", "PUT", "DELETE"};
    const tako_change *change = &job->intent.change;
    AUTO_FREE char *path = change->action == TAKO_CREATE ? xstrdup("/resources")
                                                         : xasprintf("/resources/%s", change->uid);
    json_auto_t *body =
        intent_body(change, job->intent.had_private_inputs ? job->private_inputs : NULL);
    tako_call call = {TAKO_INIT, .method = methods[change->action], .path = path, .body = body};
    struct call_terms terms = {
        .key = change->key,
        .generation = change->generation,
        .deadline = replay_deadline(job),
        .give_up = job->give_up,
        .maybe_sent = change->first_sent != 0,
    };
    tako_error error;

    if (call_start(job->client, &call, &terms, on_answer, job, &error) < 0)
        abandon(job, &error);
}

static void end_batch_gap(struct timer *timer)
{
    timer->ring = NULL;
}

bool changes_admit(tako_client *client)
{
    STAILQ_HEAD(, job) batch = STAILQ_HEAD_INITIALIZER(batch);
    struct job *job;
    tako_error error;

    /* While requests still queue, the next batch can grow. */
    if (STAILQ_EMPTY(&client->unrecorded) || !TAILQ_EMPTY(&client->queued) ||
        client->batch_gap.ring)
        return false;
    if (client->batch_ms) {
        client->batch_gap.ring = end_batch_gap;
        loop_schedule(client, &client->batch_gap, client->batch_ms);
    }
    for (unsigned room = BATCH_ROUNDS * client->max_in_flight;
         room > 0 && (job = STAILQ_FIRST(&client->unrecorded)); room--) {
        STAILQ_REMOVE_HEAD(&client->unrecorded, link);
        STAILQ_INSERT_TAIL(&batch, job, link);
        if (!job->intent.change.first_sent)
            json_object_set_new(job->record, "firstSent", json_integer(clock_now()));
        json_object_set_new(job->record, "window",
                            json_integer(client->discovery.replay_window_seconds));
        if (!client->cancelled)
            journal_add(client->journal, job->record);
    }

    int code = journal_sync(client->journal, &error);
    while ((job = STAILQ_FIRST(&batch))) {
        STAILQ_REMOVE_HEAD(&batch, link);
        if (code < 0)
            finish(job, &error);
        else
            send_change(job);
    }
    return true;
}

static int job_new(struct job **out, tako_client *client, const json_t *private_inputs,
                   const tako_watch *watch, tako_error *error)
{
    tako_error cause;

    if ((watch && check_version(watch->version, error) < 0) ||
        check_private_inputs(private_inputs, error) < 0)
        return TAKO_EINVALID;
    if (!tako_client_discover(client, &cause))
        return fail_with(error, &cause);
    *out = xmalloc(sizeof **out);
    **out = (struct job){
        .timer.ring = poll_operation,
        .client = client,
        .watch = watch ? *watch : (tako_watch){0},
        .private_inputs = json_deep_copy(private_inputs),
        .give_up = client->give_up,
    };
    return 0;
}

int tako_change_start(tako_client *client, const tako_change *change, const tako_watch *watch,
                      tako_error *error)
{
    json_auto_t *record = intent_encode(change, error);
    struct job *job = NULL;
    int code = record ? job_new(&job, client, change->private_inputs, watch, error) : TAKO_EINVALID;

    if (!job)
        return code;
    job->record = TAKE(record);
    intent_decode(&job->intent, job->record);
    STAILQ_INSERT_TAIL(&client->unrecorded, job, link);
    return 0;
}

int tako_journal_resume(tako_client *client, const tako_intent *intent,
                        const tako_json *private_inputs, const tako_watch *watch, tako_error *error)
{
    struct job *job = NULL;
    int code = job_new(&job, client, private_inputs, watch, error);

    if (!job)
        return code;
    job->record = json_incref(journal_record(intent));
    job->intent = *intent;
    if (intent->operation_id) {
        job->operation_id = xstrdup(intent->operation_id);
        poll_operation(&job->timer);
    } else if (!intent->had_private_inputs || private_inputs ||
               replay_deadline(job) <= clock_now()) {
        send_change(job);
    } else {
        job_free(job);
        return fail(error, TAKO_EINPUT, "it cannot be replayed without its private inputs");
    }
    return 0;
}

int tako_operation_start(tako_client *client, const char *id, const tako_json *private_inputs,
                         const tako_watch *watch, tako_error *error)
{
    struct job *job = NULL;
    int code = check_name("an Operation's id", id, error);

    if (code == 0)
        code = job_new(&job, client, private_inputs, watch, error);
    if (!job)
        return code;
    job->operation_id = xstrdup(id);
    poll_operation(&job->timer);
    return 0;
}

int tako_operation_replenish(tako_operation **out, tako_client *client, const char *id,
                             const tako_json *private_inputs, tako_error *error)
{
    json_auto_t *answer = NULL;
    struct awaited_call awaited = {.out = &answer, .error = error};

    if (check_name("an Operation's id", id, error) < 0 ||
        check_private_inputs(private_inputs ? private_inputs : json_null(), error) < 0)
        return TAKO_EINVALID;

    int code = call_await(
        client, &awaited,
        put_private_inputs(client, id, private_inputs, 0, call_keep_answer, &awaited, error));
    return code < 0 ? code : tako_operation_from_json(out, answer, error);
}
