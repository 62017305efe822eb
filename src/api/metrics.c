/* Prometheus metrics. Every label comes from a fixed set, so none can name a tenant's data. */
#include "api/exchange.h"
#include "apps/actors/actors.h"
#include "apps/cron/cron.h"
#include "apps/domains/certificates.h"
#include "apps/nodes/nodes.h"
#include "apps/queues/queues.h"
#include "apps/workflows/workflows.h"
#include "base/clock.h"
#include "store/timers.h"
#include "store/workflows.h"

#include <inttypes.h>

static const int64_t latency_bounds[LATENCY_BUCKETS - 1] = LATENCY_BOUNDS;

void metrics_count(struct exchange *exchange, unsigned status)
{
    struct route_stats *stats = &exchange->api->stats[exchange->route_index];
    int64_t took = clock_steady_us() - exchange->began;
    size_t bucket = 0;

    while (bucket < COUNT(latency_bounds) && took > latency_bounds[bucket])
        bucket++;
    stats->answers[status / 100 - 2]++;
    stats->latencies[bucket]++;
    stats->microseconds += (uint64_t)took;
}

static void declare(struct buf *out, const char *name, const char *type, const char *help)
{
    buf_printf(out, "# HELP tako_%s %s\n# TYPE tako_%s %s\n", name, help, name, type);
}

static void single(struct buf *out, const char *name, const char *type, const char *help,
                   double value)
{
    declare(out, name, type, help);
    buf_printf(out, "tako_%s %.15g\n", name, value);
}

static char *labels_of(const struct route *route)
{
    return xasprintf("method=\"%s\",route=\"%s\"", route->method, route->path);
}

static void write_answers(struct buf *out, const struct api *api)
{
    declare(out, "http_requests_total", "counter", "Requests answered.");
    for (size_t i = 0; i <= api->route_count; i++) {
        AUTO_FREE char *labels = labels_of(api->routes[i]);

        for (size_t k = 0; k < COUNT(api->stats[i].answers); k++)
            if (api->stats[i].answers[k])
                buf_printf(out, "tako_http_requests_total{%s,status=\"%zuxx\"} %" PRIu64 "\n",
                           labels, k + 2, api->stats[i].answers[k]);
    }
}

static void write_latencies(struct buf *out, const struct route *route,
                            const struct route_stats *stats)
{
    AUTO_FREE char *labels = labels_of(route);
    uint64_t count = 0;

    for (size_t k = 0; k < LATENCY_BUCKETS; k++) {
        count += stats->latencies[k];
        buf_printf(out, "tako_http_request_seconds_bucket{%s,le=\"", labels);
        if (k < COUNT(latency_bounds))
            buf_printf(out, "%g", (double)latency_bounds[k] / 1e6);
        else
            buf_puts(out, "+Inf");
        buf_printf(out, "\"} %" PRIu64 "\n", count);
    }
    buf_printf(out, "tako_http_request_seconds_sum{%s} %.6f\n", labels,
               (double)stats->microseconds / 1e6);
    buf_printf(out, "tako_http_request_seconds_count{%s} %" PRIu64 "\n", labels, count);
}

static void write_connections(struct buf *out, const struct census *connections)
{
    single(out, "connections", "gauge", "Connections that are open.", connections->open);
    single(out, "connections_refused_total", "counter", "Connections past limits.maxConnections.",
           (double)connections->refused);
}

static void write_work(struct buf *out, const struct engine *engine)
{
    declare(out, "target_calls_total", "counter", "Calls to drivers and built-in targets.");
    for (size_t verb = 0; verb < VERB_COUNT; verb++)
        for (size_t verdict = 0; verdict < VERDICT_COUNT; verdict++)
            buf_printf(out, "tako_target_calls_total{verb=\"%s\",outcome=\"%s\"} %" PRIu64 "\n",
                       verb_names[verb], verdict_names[verdict], engine->calls[verb][verdict]);
    single(out, "drivers_absent", "gauge", "Configured drivers whose Forms are not all served.",
           engine->absent_drivers);
}

static void write_outcomes(struct buf *out, const char *name, const char *help,
                           const char *const *outcomes, _Atomic uint64_t *counts, size_t count)
{
    declare(out, name, "counter", help);
    for (size_t i = 0; i < count; i++)
        buf_printf(out, "tako_%s{outcome=\"%s\"} %" PRIu64 "\n", name, outcomes[i], counts[i]);
}

static void write_store(struct buf *out, struct store_stats stats)
{
    single(out, "store_writable", "gauge", "1 unless the last write failed.", stats.writable);
    single(out, "store_commits_total", "counter", "Write transactions.", (double)stats.commits);
    single(out, "store_jobs_total", "counter", "Jobs that shared them.", (double)stats.jobs);
    single(out, "store_failures_total", "counter", "Write transactions that failed.",
           (double)stats.failures);
    single(out, "store_commit_seconds_total", "counter", "Time spent in write transactions.",
           (double)stats.commit_microseconds / 1e6);
}

static void write_workflows(struct buf *out)
{
    single(out, "workflow_contexts_total", "counter", "Execution contexts started.",
           (double)workflow_stats.contexts);
    single(out, "workflow_crashes_total", "counter", "Contexts that crashed or could not start.",
           (double)workflow_stats.crashes);
}

static void write_instances(struct buf *out, struct txn *txn)
{
    int64_t counts[INSTANCE_STATUS_COUNT];

    store_count_instances(txn, NULL, counts);
    declare(out, "workflow_instances", "gauge", "Instances of all Workflows.");
    for (int status = 0; status < INSTANCE_STATUS_COUNT; status++)
        buf_printf(out, "tako_workflow_instances{status=\"%s\"} %" PRId64 "\n",
                   instance_status_names[status], counts[status]);
}

static void write_actors(struct buf *out)
{
    single(out, "actor_events_total", "counter", "Events that Actors have begun.",
           (double)actor_metrics.events);
    single(out, "actor_failures_total", "counter", "Those that failed or were cut short.",
           (double)actor_metrics.failures);
    single(out, "actor_contexts", "gauge", "Actors that have not been evicted.",
           (double)actor_metrics.contexts);
    single(out, "actor_sockets", "gauge", "WebSockets of Actors, with reservations.",
           (double)actor_metrics.sockets);
    single(out, "actor_socket_bytes", "gauge", "Messages on their way to or from those.",
           (double)actor_metrics.socket_bytes);
}

int metrics_write(struct exchange *exchange)
{
    const struct api *api = exchange->api;
    struct buf *out = &exchange->out;

    exchange->content_type = "text/plain; version=0.0.4; charset=utf-8";
    write_answers(out, api);
    declare(out, "http_request_seconds", "histogram",
            "Time from a request's headers to its answer.");
    for (size_t i = 0; i <= api->route_count; i++)
        if (api->stats[i].microseconds)
            write_latencies(out, api->routes[i], &api->stats[i]);
    write_connections(out, http_connections(exchange->request));
    write_work(out, api->engine);
    single(out, "certificate_orders_total", "counter", "Certificates ordered by ACME.",
           (double)orders.begun);
    single(out, "certificate_order_failures_total", "counter", "Orders that brought none.",
           (double)orders.failed);
    write_workflows(out);
    write_outcomes(out, "queue_messages_total", "Messages sent, and what became of them.",
                   fate_names, message_fates, FATE_COUNT);
    write_outcomes(out, "cron_matches_total", "Matches of cron triggers.", match_end_names,
                   match_ends, MATCH_END_COUNT);
    write_actors(out);
    single(out, "calls_forwarded_total", "counter", "Calls passed on to a Resource's home node.",
           (double)calls_forwarded);
    single(out, "calls_unreachable_total", "counter", "Calls whose home node was out of reach.",
           (double)calls_unreachable);
    write_store(out, store_stats(api->engine->store));
    return 0;
}

int metrics_write_stored(struct exchange *exchange)
{
    AUTO_BUF text = {0};

    declare(&text, "operations_unfinished", "gauge", "Operations that have not ended.");
    for (enum op_status status = 0; !op_status_is_terminal(status); status++)
        buf_printf(&text, "tako_operations_unfinished{status=\"%s\"} %" PRId64 "\n",
                   op_status_names[status], store_count_operations(exchange->task.txn, status));
    write_instances(&text, exchange->task.txn);
    single(&text, "resources_stranded", "gauge", "Resources whose home is away or given up.",
           store_is_shared(exchange->api->engine->store)
               ? (double)store_count_stranded(exchange->task.txn)
               : 0);
    single(&text, "certificates_overdue", "gauge", "ACME certificates past their time of renewal.",
           (double)store_count_owed_timers(exchange->task.txn, renewal_duty.name));
    if (!txn_has_failed(exchange->task.txn))
        buf_put(&exchange->out, buf_str(&text));
    return 0;
}
