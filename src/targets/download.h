/* Whole bodies from HTTPS origins that a tenant named, under the operator's policy. Blocks. */
#pragma once

#include "base/json.h"

/* Borrowed while the downloader lives. */
struct download_policy {
    const json_t *origins;  /* https://HOST[:PORT], which may have any address */
    const json_t *networks; /* addresses that any origin may have, besides the public ones */
    const char *ca_file;    /* may be NULL */
    int64_t deadline;       /* a clock_steady() time, for all of its downloads together */
    bool (*is_stopping)(void);
};

/* For one thread. It keeps connections open between downloads. */
struct downloader *downloader_new(const struct download_policy *policy);
void downloader_free(struct downloader *downloader);

enum download_result {
    DOWNLOADED,
    DOWNLOAD_FAILED, /* the error says why, and holds no part of the URL */
    DOWNLOAD_TOO_LARGE,
};

/* Fills an empty buffer with at most `max` bytes. */
enum download_result download(struct downloader *downloader, const char *url, size_t max,
                              struct buf *out, struct error *error);

/* Whether the text is https://HOST or https://HOST:PORT. */
bool is_https_origin(const char *text);
