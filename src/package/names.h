/* The name policy, portable-data-only-v1: no member is named for a secret, a price or code. */
#pragma once

#include "package/document.h"

int names_check_definition(const json_t *definition, struct error *error);

/* `desired_schema` is for a fixture of the desired stage alone, and otherwise NULL. */
int names_check_payload(const json_t *payload, const json_t *desired_schema, struct error *error);
