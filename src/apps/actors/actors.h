/* Actors: one class of a Worker, with a store, an alarm and WebSockets for each ID. */
#pragma once

#include "apps/binding.h"
#include "apps/databases.h"
#include "apps/duties.h"

#define ACTOR_NAMESPACE EDGE_FORM("ActorNamespace", "0.3.0")

/* What a caller has in `env`, and what an Actor's `context` calls. */
extern const struct binding_kind actor_kind, turn_kind;
/* An Actor's next alarm, and the one whose delivery has begun. */
extern const struct duty_kind next_alarm_duty, begun_alarm_duty;

/* On this node. For any thread. */
extern struct actor_metrics {
    _Atomic int64_t events, failures; /* since the start */
    _Atomic int64_t contexts, sockets, socket_bytes;
} actor_metrics;

void actors_stop(void);
void actors_hear(int64_t form);

/* upgrade.c: a client's WebSocket handshake, on its way through a Worker's `fetch`. */

enum {
    SECRET_LENGTH = 32
};

struct upgrade {
    char ticket[SECRET_LENGTH + 1]; /* "" unless the request is such a handshake */
    const char *namespace;          /* these two once a reservation is claimed */
    json_t *arguments;
};

/* After relay_begin(). */
void upgrade_offer(struct upgrade *out, struct relay *relay);
/*
 * After relay_await(). False unless the Worker wants to switch protocols. If it does so without a
 * reservation for this request, the client is refused.
 */
bool upgrade_claim(struct upgrade *upgrade, struct relay *relay, const struct version *version);
/* After the invocation's end: gives the client's connection to the Actor, if there is a claim. */
void upgrade_complete(struct upgrade *upgrade, struct visit *visit);
