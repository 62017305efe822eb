/* What every transfer that the Host makes with libcurl has in common. */
#pragma once

#include <curl/curl.h>

struct transfer_options {
    long connect_seconds, silence_seconds;
    const char *ca_file;                /* NULL for the system's roots */
    curl_xferinfo_callback is_stopping; /* other than 0 ends the transfer */
};

void transfer_prepare(CURL *curl, const struct transfer_options *options);
