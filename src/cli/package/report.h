#pragma once

#include "cli/session.h"

/* As report(), for an object with a formRef and a packageDigest. `done` is like "Built". */
void report_package(const struct session *session, const char *done, const json_t *package);
