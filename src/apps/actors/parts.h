/*
 * What the files of this folder share. For fibers, on the namespace's home node.
 *
 * 1. Only the fiber that has an Actor's turn runs its code. Turns go in order of asking.
 * 2. A turn is given up only once its event has ended, its context has been retired, or its process
 *    is gone, and once each call that the event made on the Host has ended.
 * 3. An event's token is the only way to the Actor's store, alarm and sockets.
 * 4. A context is retired before the same Actor gets another, in whichever process.
 */
#pragma once

#include "apps/actors/actors.h"
#include "apps/sandbox.h"
#include "base/index.h"
#include "net/websocket.h"

/* Headers between the Host and runtime/. No other message can have a name that starts so. */
#define TICKET_HEADER "Tako-Ticket"
#define SOCKET_HEADER "Tako-Socket"
#define STREAMED_HEADER "Tako-Streamed"

enum {
    ACTOR_ID_LENGTH = 57,
    MAX_CLASS_NAME_BYTES = 64,
    MAX_MESSAGE_BYTES = 32 << 20,
};

/* One that has no user and no context is not in memory. */
struct actor {
    const char *id; /* its key */
    char namespace[ID_LENGTH + 1];
    char worker[ID_LENGTH + 1], class_name[MAX_CLASS_NAME_BYTES + 1]; /* known during a turn */
    int users;                                                        /* fibers and sockets */
    bool halted;

    bool taken;
    struct fiber *holder;
    struct waiters queue;
    int waiting;

    uint64_t process; /* the sandbox_number() of its context, or 0 */
    struct timer idle_timer;
    TAILQ_ENTRY(actor) idle_link;
    bool is_idle;

    char *store; /* the file's path, once it is known to be there */
    struct index sockets;
    int socket_count;
};

struct event {
    const char *token; /* its key */
    char secret[SECRET_LENGTH + 1];
    struct actor *actor;
    struct version *version;
    struct invocation invocation;
    LIST_HEAD(, event_call) calls;
    struct waiters calls_ended;

    /* Of a `fetch` that carries a client's handshake. */
    const char *ticket;
    struct str protocols;
    struct socket *reserved;
};

struct socket {
    const char *id; /* its key */
    struct actor *actor;
    int references;
    char *attachment; /* or NULL */
    size_t attachment_len;

    /* While it is a reservation. */
    char *ticket, *protocol;
    char *headers; /* for the 101, once it is claimed */

    struct stream *stream; /* NULL until the client's connection is attached */
    struct fiber *reader;  /* until then, the fiber that holds the reservation */
    struct fiber *writer;
    struct buf queue; /* whole frames */
    size_t sending;   /* what the writer has taken from there */

    int64_t close_by; /* 0 until a Close frame is queued */
    unsigned code;
    json_t *reason;
    bool ended; /* nothing more is read or sent */
};

/* actor.c */

/* The one that the call's `id` names in its namespace, or NULL. Release it afterwards. */
struct actor *actor_of_call(const struct binding_call *call);
void actor_release(struct actor *actor);
DEFINE_CLEANUP(struct actor, actor_release)

/* False if the fiber is cancelled, or the namespace is on its way out or cannot be read. */
bool actor_take_turn(struct actor *actor);
void actor_end_turn(struct actor *actor);
/* With the turn: returns once it has no context. */
void actor_retire(struct actor *actor);
/* Ends all that the namespace's Actors have in memory. False if cancelled before that. */
bool actors_halt(const char *namespace, unsigned close_code);
void actors_count(const char *namespace, int64_t *contexts, int64_t *sockets);

/* event.c. All with the turn. */

enum ending {
    ENDED_WELL,
    ENDED_BADLY,   /* by an exception, or with its process */
    ENDED_LATE,    /* at a limit */
    NOT_DEPLOYED,  /* so it never began */
    NOT_AVAILABLE, /* likewise */
};

/* Picks a Version and sees to a context there. If it ends well, event_end() is a must. */
enum ending event_begin(struct event *event, struct actor *actor);
/* Appends the request's target. Takes over `arguments`, which may be NULL. */
void event_write_target(struct buf *out, const struct event *event, const char *kind,
                        json_t *arguments);
/* Why a request on its stream got no answer. */
enum ending event_failure(const struct event *event);
/* Unless it is `finished`, which a whole response shows, its context is retired. */
void event_end(struct event *event, bool finished, bool reusable);
/* All of an event that has no response to pass on. Takes over `arguments`. */
enum ending event_deliver(struct actor *actor, const char *kind, json_t *arguments,
                          struct str payload);
/* Has the process drop the Actor's context, or else ends that process. */
void event_retire(struct actor *actor, struct sandbox *sandbox);
/* Runs the method for the event whose token the call has, if that is still under way. */
void event_serve(struct binding_call *call, void (*run)(struct binding_call *, struct event *));
void make_secret(char out[SECRET_LENGTH + 1]);

/* The methods of actor_kind. */

void actor_fetch(struct binding_call *call);
void actor_claim(struct binding_call *call);
void actor_attach(struct binding_call *call);
void actor_ring(struct binding_call *call);

/* The methods of turn_kind. */

void storage_execute(struct binding_call *call, struct event *event);
void storage_query(struct binding_call *call, struct event *event);
void storage_transact(struct binding_call *call, struct event *event);
void alarm_set(struct binding_call *call, struct event *event);
void alarm_get(struct binding_call *call, struct event *event);
void sockets_accept(struct binding_call *call, struct event *event);
void sockets_list(struct binding_call *call, struct event *event);
void sockets_send(struct binding_call *call, struct event *event);
void sockets_close(struct binding_call *call, struct event *event);
void attachment_get(struct binding_call *call, struct event *event);
void attachment_set(struct binding_call *call, struct event *event);

/* storage.c: a namespace's folder. Each blocks. */

int stores_make(const char *namespace, struct error *error);
/* 1, 0, or -1 if the disk cannot tell. */
int stores_are_there(const char *namespace, struct error *error);
/* For a fiber, once no Actor of it runs. */
int stores_remove(const char *namespace, struct error *error);

/* connection.c */

/* A reservation. Its holder releases it, which discards it unless it has been attached. */
struct socket *socket_new(struct actor *actor);
void socket_release(struct socket *socket);
/* Takes over a connection whose handshake is done. */
void socket_attach(struct socket *socket, struct stream *stream);
/* False if its queue or the node's has no room. */
bool socket_send(struct socket *socket, enum opcode opcode, struct str payload);
void socket_close(struct socket *socket, unsigned code, struct str reason);
/* Closes it without a callback. */
void socket_halt(struct socket *socket, unsigned code);

/* Whether it is live or closing. */
static inline bool socket_is_listed(const struct socket *socket)
{
    return socket && socket->stream && !socket->ended;
}

/* callbacks.c: waits for the turn, and for a Deployment. Returns whether it succeeded. */
bool socket_call_back(struct socket *socket, const char *kind, json_t *arguments,
                      struct str payload);
