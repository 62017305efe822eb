/*
 * Creating, updating and deleting. A change gets one Idempotency-Key, goes into the journal if
 * one is open, is sent until the Host answers, and has its Operation polled to the end.
 */
#pragma once

#include <tako/routes.h>

typedef struct tako_change {
    unsigned version;
    tako_action action;
    const char *form, *space, *name; /**< for a create; otherwise only noted in the journal */
    const char *offering_id, *offering_revision; /**< for a create, where Offerings are on */
    const char *uid;                             /**< for an update or a delete */
    int64_t generation;                          /**< the one that `uid` is expected to have */
    const tako_json *spec;
    const tako_json *private_inputs; /**< a map of strings, or NULL; never written to disk */

    /* For those who keep keys themselves. By default the key is new and random. */
    const char *key;
    int64_t first_sent; /**< when `key` was first sent, in ms since 1970; 0 if it never was */

    /* For the journal. */
    const tako_json *note; /**< whatever a later run needs; no secret */
    bool keep;             /**< once accepted, stay in it until tako_journal_forget() */
} tako_change;

/**
 * @param operation as last seen; NULL unless the Host is known to have accepted the change
 * @param error NULL if the Operation succeeded, or under `no_wait` is still under way
 */
typedef void (*tako_done_cb)(const tako_operation *operation, const tako_error *error,
                             void *payload);

/** How to follow an Operation. NULL stands for the defaults. */
typedef struct tako_watch {
    unsigned version;
    bool no_wait; /**< stop at the first sight of the Operation */
    /** If set, stop with TAKO_EPENDING this long after the first sight; a silent Host adds 3 s. */
    int64_t timeout_ms;
    /** Called for each sight of the unfinished Operation, so about once a second or more. */
    void (*progress)(const tako_operation *operation, void *payload);
    /** Called exactly once, and before the journal lets go of the change. */
    tako_done_cb done;
    void *payload;
} tako_watch;

/**
 * Queue a change. Start as many as you like: the journal is synced once for each batch of them.
 * If its Operation comes to wait for input, the private inputs are sent again.
 *
 * @return 0 once queued, and `done` gets the outcome; or TAKO_EINVALID or a failure of discovery
 */
TAKO_API int tako_change_start(tako_client *client, const tako_change *change,
                               const tako_watch *watch, tako_error *error);

/**
 * Make a change and wait for its outcome.
 *
 * @param[out] out set whenever the Host is known to have accepted it, even with an error; release
 *             it with tako_operation_free(); may be NULL
 * @return 0 if the Operation succeeded; otherwise see the three groups of tako_code
 */
TAKO_API int tako_change_run(tako_operation **out, tako_client *client, const tako_change *change,
                             const tako_watch *watch, tako_error *error);

/**
 * Ask what the Host would say to a change. Nothing is stored or reserved.
 *
 * @param[out] out {"valid", "errors"}; release it with tako_json_free()
 */
TAKO_API int tako_change_preview(tako_json **out, tako_client *client, const tako_change *change,
                                 tako_error *error);

/** Queue the same. After a success, `done` is called exactly once. */
TAKO_API int tako_change_preview_start(tako_client *client, const tako_change *change,
                                       tako_call_cb done, void *payload, tako_error *error);

/**
 * Follow an existing Operation, as tako_change_start() and tako_change_run() do their own.
 *
 * @param private_inputs the whole original map, sent if the Operation waits for it; may be NULL
 */
TAKO_API int tako_operation_start(tako_client *client, const char *id,
                                  const tako_json *private_inputs, const tako_watch *watch,
                                  tako_error *error);
TAKO_API int tako_operation_wait(tako_operation **out, tako_client *client, const char *id,
                                 const tako_json *private_inputs, const tako_watch *watch,
                                 tako_error *error);

/**
 * Send an Operation its whole original map of private inputs again.
 *
 * @param[out] out release it with tako_operation_free()
 */
TAKO_API int tako_operation_replenish(tako_operation **out, tako_client *client, const char *id,
                                      const tako_json *private_inputs, tako_error *error);
