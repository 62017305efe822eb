#include "targets/download.h"

#include "base/clock.h"
#include "base/uri.h"
#include "net/address.h"
#include "targets/transfer.h"
#include "wire/api.h"

#include <strings.h>
#include <sys/param.h>

enum {
    HTTPS_PORT = 443,
    CONNECT_SECONDS = 15,
    SILENCE_SECONDS = 30
};

struct downloader {
    struct download_policy policy;
    CURL *curl;
    struct curl_slist *headers;

    /* Of the download under way. */
    bool any_address, refused, connected, too_large;
    size_t max;
    struct buf *out;
};

/* 0 if it is out of range. */
static int64_t port_of(const struct uri *uri)
{
    int64_t port = HTTPS_PORT;

    return uri->port.len == 0 || str_to_uint(uri->port, UINT16_MAX, &port) ? port : 0;
}

bool is_https_origin(const char *text)
{
    struct uri uri;

    return is_form_url(str_of(text)) && uri_parse(&uri, str_of(text)) && uri.path.len <= 1 &&
           port_of(&uri) > 0;
}

static bool is_listed(const char *url, const json_t *origins)
{
    struct uri uri, origin;

    if (!uri_parse(&uri, str_of(url)))
        return false;
    for (size_t i = 0; i < json_array_size(origins); i++)
        if (uri_parse(&origin, json_str(json_array_get(origins, i))) &&
            port_of(&origin) == port_of(&uri) && origin.host.len == uri.host.len &&
            strncasecmp(origin.host.ptr, uri.host.ptr, uri.host.len) == 0)
            return true;
    return false;
}

/* libcurl connects to exactly the address that it shows here, so no second lookup can differ. */
static curl_socket_t open_socket(void *context, curlsocktype purpose, struct curl_sockaddr *to)
{
    struct downloader *downloader = context;

    (void)purpose;
    if (!downloader->any_address && !address_is_allowed(&to->addr, downloader->policy.networks)) {
        downloader->refused = true;
        return CURL_SOCKET_BAD;
    }
    downloader->connected = true;
    return socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol);
}

static long status_of(CURL *curl)
{
    long status = 0;

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_encoded(CURL *curl)
{
    struct curl_header *header;

    for (size_t i = 0;
         curl_easy_header(curl, "Content-Encoding", i, CURLH_HEADER, -1, &header) == CURLHE_OK; i++)
        if (strcasecmp(header->value, "identity") != 0)
            return true;
    return false;
}

static size_t receive(const char *bytes, size_t one, size_t len, void *context)
{
    struct downloader *downloader = context;

    (void)one;
    if (downloader->out->len == 0 &&
        (status_of(downloader->curl) != 200 || is_encoded(downloader->curl)))
        return 0;
    if (len > downloader->max - downloader->out->len) {
        downloader->too_large = true;
        return 0;
    }
    buf_add(downloader->out, bytes, len);
    return len;
}

static int progress(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    const struct downloader *downloader = context;

    (void)a, (void)b, (void)c, (void)d;
    return downloader->policy.is_stopping();
}

struct downloader *downloader_new(const struct download_policy *policy)
{
    struct downloader *downloader = xmalloc(sizeof *downloader);
    CURL *curl = curl_easy_init();

    *downloader = (struct downloader){
        .policy = *policy,
        .curl = curl,
        .headers = curl_slist_append(NULL, "Accept-Encoding: identity"),
    };
    if (!curl || !downloader->headers)
        abort();
    curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "https");
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    curl_easy_setopt(curl, CURLOPT_OPENSOCKETDATA, downloader);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, downloader->headers);
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, downloader);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, downloader);
    transfer_prepare(curl, &(struct transfer_options){CONNECT_SECONDS, SILENCE_SECONDS,
                                                      policy->ca_file, progress});
    return downloader;
}

void downloader_free(struct downloader *downloader)
{
    if (!downloader)
        return;
    curl_easy_cleanup(downloader->curl);
    curl_slist_free_all(downloader->headers);
    free(downloader);
}

static enum download_result judge(const struct downloader *downloader, CURLcode code,
                                  struct error *error)
{
    long status = status_of(downloader->curl);

    if (code != CURLE_OK && downloader->refused && !downloader->connected)
        error_set(error, "its origin has no public address, and is in neither artifacts.origins "
                         "nor artifacts.networks");
    else if (status >= 300 && status < 400)
        error_set(error, "its origin answered %ld, and redirects are not followed", status);
    else if (status && status != 200)
        error_set(error, "its origin answered %ld, not 200", status);
    else if (status && is_encoded(downloader->curl))
        error_set(error, "its origin sent it with a Content-Encoding");
    else if (downloader->too_large || code == CURLE_FILESIZE_EXCEEDED)
        return DOWNLOAD_TOO_LARGE;
    else if (code == CURLE_OPERATION_TIMEDOUT)
        error_set(error, "its origin took too long");
    else if (code != CURLE_OK)
        error_set(error, "%s", curl_easy_strerror(code));
    else
        return DOWNLOADED;
    return DOWNLOAD_FAILED;
}

enum download_result download(struct downloader *downloader, const char *url, size_t max,
                              struct buf *out, struct error *error)
{
    int64_t left = downloader->policy.deadline - clock_steady();
    CURL *curl = downloader->curl;

    downloader->any_address = is_listed(url, downloader->policy.origins);
    downloader->refused = downloader->connected = downloader->too_large = false;
    downloader->max = max;
    downloader->out = out;
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)max);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)MAX(left, 1));
    return judge(downloader, curl_easy_perform(curl), error);
}
