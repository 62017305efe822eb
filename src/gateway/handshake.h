/* The gateway's side of a TLS handshake: which certificate a name gets. For fibers. */
#pragma once

#include "net/stream.h"

void handshakes_start(void);
void handshakes_stop(void);

/* For a service's `new_session` and `end_handshake`. */
gnutls_session_t handshake_begin(void);
bool handshake_end(gnutls_session_t session);
