/* What the Host knows of a host name: whether it is proven the caller's, and can be certified. */
#pragma once

#include "cli/session.h"

#define NO_CERTIFICATE "no certificate for %s, and no ACME: its operator must add either"

/* Connects. The Host's answer, or NULL with the session's error set. */
json_t *domain_proof_fetch(struct session *session, const char *hostname);
/* Its record as a line of a zone file, which lives as long as the session. */
const char *domain_record_line(struct session *session, const json_t *proof);
