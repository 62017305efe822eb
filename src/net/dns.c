#include "net/dns.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <resolv.h>
#include <sys/param.h>

enum {
    TRY_SECONDS = 2,
    TRIES = 2
};

bool resolver_parse(struct sockaddr_in *out, struct str text)
{
    AUTO_FREE char *address = xstrndup(text.ptr, strcspn(text.ptr, ":"));
    size_t len = strlen(address);
    int64_t port = NS_DEFAULTPORT;

    if (len < text.len &&
        (text.ptr[len] != ':' ||
         !str_to_uint((struct str){text.ptr + len + 1, text.len - len - 1}, UINT16_MAX, &port)))
        return false;
    *out = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return port > 0 && inet_pton(AF_INET, address, &out->sin_addr) == 1;
}

/* A record is a row of strings, each after its length. */
static json_t *join(const unsigned char *data, size_t len)
{
    AUTO_BUF text = {0};

    for (size_t at = 0; at < len && data[at] < len - at; at += 1 + data[at])
        buf_add(&text, data + at + 1, data[at]);
    return json_stringn_nocheck(buf_str(&text).ptr, text.len);
}

/* Any CNAME has been followed, so the records may be those of another name. */
static json_t *texts_of(const unsigned char *answer, int len)
{
    json_auto_t *texts = json_array();
    ns_msg message;
    ns_rr record;

    if (ns_initparse(answer, len, &message) < 0)
        return NULL;
    for (int i = 0; i < ns_msg_count(message, ns_s_an); i++) {
        if (ns_parserr(&message, ns_s_an, i, &record) < 0)
            return NULL;
        if (ns_rr_type(record) == ns_t_txt)
            json_array_append_new(texts, join(ns_rr_rdata(record), ns_rr_rdlen(record)));
    }
    return TAKE(texts);
}

json_t *dns_read_texts(const char *name, const struct sockaddr_in *server, struct error *error)
{
    AUTO_FREE unsigned char *answer = xmalloc(NS_MAXMSG);
    struct __res_state state = {0};
    json_t *texts = NULL;

    if (res_ninit(&state) < 0) {
        error_errno(error, "the Host's resolver cannot start");
        return NULL;
    }
    int system_count = state.nscount;
    state.retrans = TRY_SECONDS;
    state.retry = TRIES;
    if (server) {
        state.nscount = 1;
        state.nsaddr_list[0] = *server;
    }

    int len = res_nquery(&state, name, ns_c_in, ns_t_txt, answer, NS_MAXMSG);
    if (len >= 0)
        texts = texts_of(answer, MIN(len, NS_MAXMSG));
    else if (state.res_h_errno == HOST_NOT_FOUND || state.res_h_errno == NO_DATA)
        texts = json_array();
    state.nscount = system_count; /* it frees that many addresses */
    res_nclose(&state);
    if (!texts)
        error_set(error, "its DNS servers fail, or do not answer");
    return texts;
}
