/* Blobs as objects in S3-compatible storage. */
#pragma once

#include "targets/depot.h"

struct s3_options {
    const char *url; /* of a bucket or a prefix in one, without a last slash; NULL for no S3 */
    const char *region, *access_key_id, *secret_key;
    const char *ca_file; /* may be NULL */
};

/* Whether it is http or https, and has a path that needs no escapes and nothing after it. */
bool is_s3_url(const char *text);
/* Its objects are URL/HOST_ID/NAME, so no two Hosts share one. The options are borrowed. */
struct depot *s3_open(const struct s3_options *options, const char *host_id);
/* From any thread: ends all requests, present and future. */
void s3_stop_all(void);
