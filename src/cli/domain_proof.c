#include "cli/domain_proof.h"

json_t *domain_proof_fetch(struct session *session, const char *hostname)
{
    json_t *proof = NULL;

    if (session_connect(session) < 0)
        return NULL;

    AUTO_FREE char *path = xasprintf("/spaces/%s/domain-proof", session->space);
    tako_call call = {TAKO_INIT, .extension = true, .path = path,
                      .query = (const char *[]){"hostname", hostname, NULL}};

    if (tako_call_run(&proof, session->client, &call, &session->api) < 0)
        api_failed(session);
    return proof;
}

const char *domain_record_line(struct session *session, const json_t *proof)
{
    AUTO_FREE char *line = xasprintf("%s. TXT \"%s\"", text_or_empty(proof, "/record/name"),
                                     text_or_empty(proof, "/record/value"));

    return session_keep(session, line);
}
