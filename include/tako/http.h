/* Single HTTP exchanges with the Host: nothing is checked, repeated or followed. */
#pragma once

#include <tako/client.h>

typedef struct tako_request {
    unsigned version;
    const char *method;         /**< GET */
    const char *target;         /**< the path from the origin, and the query; sent as it is */
    const char *const *headers; /**< "Name: value", or "Name;" for an empty one; NULL ends them */
    const char *body;           /**< NULL for none; it gets no Content-Type unless you add one */
    size_t body_size;
    bool anonymous;      /**< leave out the client's Authorization header */
    bool new_connection; /**< do not reuse one */
    bool hang_up;        /**< end without an answer once it is written, as if that were lost */
    int64_t deadline;    /**< in ms since 1970: nothing is sent or awaited after it */
} tako_request;

typedef struct tako_response {
    int status;       /**< 0 if no whole answer came; then `error` says why */
    bool sent;        /**< false only if the request provably never left */
    const char *body; /**< a NUL follows it */
    size_t body_size;
    tako_error error;
} tako_response;

/** Takes over `response`: release it with tako_response_free(). */
typedef void (*tako_response_cb)(tako_response *response, void *payload);

/**
 * Queue a request. After a success, `done` is called exactly once.
 *
 * @return 0 or TAKO_EINVALID
 */
TAKO_API int tako_request_start(tako_client *client, const tako_request *request,
                                tako_response_cb done, void *payload, tako_error *error);

/**
 * Send a request and wait for it to end, with an answer or without.
 *
 * @param[out] out release it with tako_response_free()
 * @return 0 or TAKO_EINVALID
 */
TAKO_API int tako_request_run(tako_response **out, tako_client *client, const tako_request *request,
                              tako_error *error);

/** The value of the first header of that name, in any case, or NULL. */
TAKO_API const char *tako_response_header(const tako_response *response, const char *name);

/** Whether its Content-Type, without parameters, is `media_type`. */
TAKO_API bool tako_response_is(const tako_response *response, const char *media_type);

TAKO_API void tako_response_free(tako_response *response);
