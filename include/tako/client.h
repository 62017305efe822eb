/*
 * A connection to one Host. Functions named *_start() only queue their work: it proceeds, many
 * requests at a time, inside tako_client_run() and inside any function that waits for an answer.
 * Callbacks run there too, and may call any function but tako_client_free().
 */
#pragma once

#include <tako/common.h>

/** For one thread at a time. */
typedef struct tako_client tako_client;

typedef struct tako_client_options {
    unsigned version;
    const char *host;       /**< its origin, https://NAME[:PORT]; no request goes anywhere else */
    const char *token;      /**< a Bearer token, or "SCHEME credentials"; NULL for none */
    const char *ca_file;    /**< the PEM certificates to trust instead of the system's */
    unsigned max_in_flight; /**< requests at once; 64 */
    int64_t timeout_ms;     /**< for one attempt; 60 s */
    int64_t retry_ms;       /**< how long failed attempts are repeated; 30 s, never if negative */
} tako_client_options;

typedef struct tako_discovery {
    const char *base_url;
    const char *base_path; /**< the path of `base_url`; may be empty */
    bool offerings, previews, private_inputs;
    int64_t max_request_bytes, max_page_size, replay_window_seconds;
    tako_json *json;
} tako_discovery;

/**
 * Make a client. It sends nothing yet.
 *
 * @param[out] out release it with tako_client_free()
 * @return 0 or TAKO_EINVALID
 */
TAKO_API int tako_client_new(tako_client **out, const tako_client_options *options,
                             tako_error *error);

/** Cancels what is unfinished, so its callbacks run, and closes the journal. */
TAKO_API void tako_client_free(tako_client *client);

/** The Host's origin, in lower case and without a default port. */
TAKO_API const char *tako_client_origin(const tako_client *client);

/**
 * The Host's discovery document, fetched and checked once. Every route calls this for you.
 *
 * @return what the client lends for its life, or NULL; an invalid document is TAKO_EPROTOCOL
 */
TAKO_API const tako_discovery *tako_client_discover(tako_client *client, tako_error *error);

/** Work until all that was started, by callbacks too, has ended. */
TAKO_API void tako_client_run(tako_client *client);

/**
 * End all present and future work, each piece with the code that says how far it got. It may be
 * called from a signal handler or another thread.
 */
TAKO_API void tako_client_cancel(tako_client *client);
