#include "apps/domains/proof.h"

#include "net/dns.h"
#include "net/tls.h"

#include <sodium.h>
#include <stdio.h>

#define LABEL "_tako."

enum {
    MAX_LOOKUPS = 64 /* each takes a thread, which databases need too */
};

static int lookups;

bool hostname_is_reserved(const char *hostname)
{
    return tls_is_api_name(hostname) || is_in_domain(hostname, "localhost") ||
           is_in_domain(hostname, json_string_value(apps_setting("/gateway/domain")));
}

/* A name that leaves no room for the label carries the record itself. */
static void describe(struct proof *proof, const char *principal, const char *hostname)
{
    AUTO_FREE char *subject = xasprintf("%s %s", principal, hostname);
    char hex[2 * MAC_BYTES + 1];
    unsigned char mac[MAC_BYTES];

    key_mac(&apps.engine->compare_key, mac, "domain", str_of(subject));
    snprintf(proof->value, sizeof proof->value, PROOF_PREFIX "%s",
             sodium_bin2hex(hex, sizeof hex, mac, sizeof mac));
    snprintf(proof->name, sizeof proof->name, "%s%s",
             strlen(LABEL) + strlen(hostname) < HOSTNAME_SIZE ? LABEL : "", hostname);
}

/* Other records are counted and not shown: the Host's resolver may see a private zone. */
static void look_up(void *argument)
{
    struct proof *proof = argument;
    const json_t *setting = apps_setting("/gateway/resolver");
    struct sockaddr_in server;
    bool is_set = setting && resolver_parse(&server, json_str(setting));
    json_auto_t *texts = dns_read_texts(proof->name, is_set ? &server : NULL, &proof->finding);
    size_t count = json_array_size(texts);

    proof->holds = json_has_text(texts, proof->value);
    if (proof->holds)
        error_set(&proof->finding, "the record is there");
    else if (count)
        error_set(&proof->finding,
                  "that name has %zu TXT record%s, and none with this value, which differs by Host "
                  "and by principal",
                  count, count == 1 ? "" : "s");
    else if (texts)
        error_set(&proof->finding, "that name has no TXT record yet");
}

int proof_check(struct proof *out, const char *principal, const char *hostname,
                struct problem *problem)
{
    if (lookups == MAX_LOOKUPS)
        return refuse(problem, RATE_LIMITED, "%d DNS lookups are under way; try again shortly",
                      MAX_LOOKUPS);
    describe(out, principal, hostname);
    lookups++;
    offload(look_up, out);
    lookups--;
    return 0;
}
