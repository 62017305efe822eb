#include "targets/transfer.h"

void transfer_prepare(CURL *curl, const struct transfer_options *options)
{
    /* A proxy from the environment would be what an address policy saw, in place of the origin. */
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "takod/" TAKO_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, options->connect_seconds);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
    curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, options->silence_seconds);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, options->is_stopping);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    if (options->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, options->ca_file);
}
