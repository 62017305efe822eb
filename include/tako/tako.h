/*
 * libtako: a client for any Host of Takoform Host API v2. This header includes all the others.
 *
 * - A function that can fail returns 0 or a negative tako_code, and fills `error` unless it is
 * NULL.
 * - What comes back through a pointer to a pointer is yours to free. Getters and callbacks lend.
 * - Arguments are borrowed for the call only. Destructors take NULL.
 * - A struct that you fill starts with TAKO_INIT, and a member left zero takes its default.
 * - Running out of memory aborts.
 */
#pragma once

#include <tako/artifact.h>
#include <tako/change.h>
#include <tako/client.h>
#include <tako/http.h>
#include <tako/journal.h>
#include <tako/routes.h>
