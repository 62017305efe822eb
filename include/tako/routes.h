/*
 * The routes that need no Idempotency-Key. Each repeats a failed attempt with backoff where that
 * is safe. Beyond what its comment names, each may return TAKO_EINVALID, TAKO_EREFUSED,
 * TAKO_EUNAVAILABLE, TAKO_EPROTOCOL or TAKO_ECANCELED.
 */
#pragma once

#include <tako/client.h>

typedef enum tako_action {
    TAKO_CREATE,
    TAKO_UPDATE,
    TAKO_DELETE,
    TAKO_ACTION_UNKNOWN
} tako_action;

typedef enum tako_phase {
    TAKO_PHASE_PENDING,
    TAKO_PHASE_IDLE,
    TAKO_PHASE_DELETING,
    TAKO_PHASE_ERROR,
    TAKO_PHASE_UNKNOWN
} tako_phase;

typedef enum tako_status {
    TAKO_QUEUED,
    TAKO_RUNNING,
    TAKO_WAITING_INPUT,
    TAKO_RECONCILING,
    TAKO_SUCCEEDED,
    TAKO_FAILED,
    TAKO_STATUS_UNKNOWN /**< a word that this version does not know; never a success */
} tako_status;

/** Read-only. The members point into `json`, the whole document. */
typedef struct tako_resource {
    const char *uid, *form, *space, *name;
    const char *offering_id; /**< NULL without Offerings */
    const char *last_operation;
    int64_t generation, observed_generation;
    tako_phase phase;
    tako_json *spec, *observed, *output;
    tako_json *json;
} tako_resource;

/** Read-only. The members point into `json`, the whole document. */
typedef struct tako_operation {
    const char *id, *resource_uid;
    tako_action action;
    int64_t generation;
    tako_status status;
    const char *effect;
    const char *error_code, *error_message; /**< NULL without an error */
    tako_json *json;
} tako_operation;

/**
 * Check a document and keep a reference to it, as for an item of a page or to outlive a callback.
 *
 * @param[out] out release it with tako_resource_free() or tako_operation_free()
 * @return 0 or TAKO_EPROTOCOL
 */
TAKO_API int tako_resource_from_json(tako_resource **out, tako_json *json, tako_error *error);
TAKO_API int tako_operation_from_json(tako_operation **out, tako_json *json, tako_error *error);
TAKO_API void tako_resource_free(tako_resource *resource);
TAKO_API void tako_operation_free(tako_operation *operation);

/** Read by UID or id, or by Space and name. @return 0 or TAKO_ENOTFOUND */
TAKO_API int tako_resource_get(tako_resource **out, tako_client *client, const char *uid,
                               tako_error *error);
TAKO_API int tako_resource_find(tako_resource **out, tako_client *client, const char *space,
                                const char *name, tako_error *error);
TAKO_API int tako_operation_get(tako_operation **out, tako_client *client, const char *id,
                                tako_error *error);

/** Exact values, all of which must match; NULL matches any. */
typedef struct tako_filter {
    unsigned version;
    const char *space, *name, *form;
} tako_filter;

/** Called for each item of each page. Any result but 0 stops the list, which then returns it. */
typedef int (*tako_resource_cb)(const tako_resource *resource, void *payload);
typedef int (*tako_item_cb)(tako_json *item, void *payload);

/** Visit Resources in the order of their UIDs, once each, even if a cursor expires on the way. */
TAKO_API int tako_resource_list(tako_client *client, const tako_filter *filter,
                                tako_resource_cb visit, void *payload, tako_error *error);

TAKO_API int tako_offering_list(tako_client *client, const char *form, const char *space,
                                tako_item_cb visit, void *payload, tako_error *error);

typedef struct tako_support {
    bool supported, private_inputs;
} tako_support;

/** Ask whether the Host implements the Form at this exact URL. "No" is a success. */
TAKO_API int tako_form_support(tako_support *out, tako_client *client, const char *form,
                               tako_error *error);

/**
 * Ask who the caller is, which also tells whether the Host has Tako's extension routes. The client
 * asks once, and keeps the answer.
 *
 * @param[out] out {"host", "name", "admin", "grants"}; release it with tako_json_free()
 * @return 0, or TAKO_ENOTFOUND on a Host without them
 */
TAKO_API int tako_whoami(tako_json **out, tako_client *client, tako_error *error);

/** Any route that takes and gives JSON. */
typedef struct tako_call {
    unsigned version;
    const char *method;       /**< GET; a POST is never repeated once it may have arrived */
    bool extension;           /**< under /apis/tako/v1 instead of discovery's baseUrl */
    const char *path;         /**< such as "/resources" */
    const char *const *query; /**< name, value, name, value, NULL; a NULL value is left out */
    const tako_json *body;
} tako_call;

/** On success `error` is NULL; otherwise `answer` is. */
typedef void (*tako_call_cb)(tako_json *answer, const tako_error *error, void *payload);

/** Queue a call. After a success, `done` is called exactly once. */
TAKO_API int tako_call_start(tako_client *client, const tako_call *call, tako_call_cb done,
                             void *payload, tako_error *error);

/**
 * Make a call and wait for its answer.
 *
 * @param[out] out release it with tako_json_free()
 * @return 0; TAKO_ENOTFOUND for a GET; TAKO_EUNCERTAIN for another method
 */
TAKO_API int tako_call_run(tako_json **out, tako_client *client, const tako_call *call,
                           tako_error *error);

/** Visit the items of every page of a list. */
TAKO_API int tako_call_list(tako_client *client, const tako_call *call, tako_item_cb visit,
                            void *payload, tako_error *error);
