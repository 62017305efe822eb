/* Errors and JSON values. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TAKO_API extern "C" __attribute__((visibility("default")))
#else
#define TAKO_API extern __attribute__((visibility("default")))
#endif

/** The layout of the structs that you fill: `tako_change change = {TAKO_INIT, .name = "a"}`. */
#define TAKO_STRUCT_VERSION 1
#define TAKO_INIT .version = TAKO_STRUCT_VERSION

typedef enum tako_code {
    TAKO_OK = 0,

    /* Nothing has changed. */
    TAKO_EINVALID = -1,     /**< a bad argument */
    TAKO_EREFUSED = -2,     /**< the Host refused; tako_error.problem says why */
    TAKO_ENOTFOUND = -3,    /**< what was to be read is not there */
    TAKO_EUNAVAILABLE = -4, /**< no answer, even after retries */
    TAKO_EPROTOCOL = -5,    /**< the answer breaks the specification */
    TAKO_ECANCELED = -6,    /**< by tako_client_cancel() */
    TAKO_EJOURNAL = -7,     /**< the journal cannot be read or written */

    /* The Host may have accepted the change. */
    TAKO_EUNCERTAIN = -8, /**< repeat it under the same key, within the replay window */
    TAKO_EEXPIRED = -9,   /**< the window is over: look for the Resource, and do not repeat */

    /* The Host has accepted the change. */
    TAKO_EFAILED = -10,  /**< its Operation failed */
    TAKO_EPENDING = -11, /**< the wait ended before its Operation did */
    TAKO_EINPUT = -12,   /**< it needs the original private inputs again */
} tako_code;

/** The `problem` of a Host whose certificate does not verify. */
#define TAKO_UNTRUSTED "untrusted_certificate"

/** Never holds a secret. Parts of it are the Host's words: escape them before you show them. */
typedef struct tako_error {
    tako_code code;
    int status;       /**< of the HTTP answer, or 0 */
    char problem[64]; /**< the `code` of the Problem or of the failed Operation, or empty */
    char message[1024];
} tako_error;

/** A Jansson value, whose numbers are all reals. The functions below spare you Jansson itself. */
typedef struct json_t tako_json;

/**
 * Parse JSON, refusing duplicate keys and numbers that a double would round.
 *
 * @param[out] out release it with tako_json_free()
 * @return 0 or TAKO_EINVALID
 */
TAKO_API int tako_json_parse(tako_json **out, const char *text, tako_error *error);

/** The value at a JSON Pointer, or NULL. */
TAKO_API const tako_json *tako_json_at(const tako_json *root, const char *pointer);

/** The string at a JSON Pointer, or NULL. */
TAKO_API const char *tako_json_text(const tako_json *root, const char *pointer);

/** Compact JSON; release it with free(). */
TAKO_API char *tako_json_write(const tako_json *value);

TAKO_API void tako_json_free(tako_json *value);

/** The version of the library, such as "1.2.3". */
TAKO_API const char *tako_version(void);
