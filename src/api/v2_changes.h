/* The routes of Host API v2 that carry a change: create, update, delete and preview. */
#pragma once

#include "api/exchange.h"

int v2_parse_create(struct exchange *exchange);
int v2_parse_update(struct exchange *exchange);
int v2_parse_delete(struct exchange *exchange);
void v2_foresee(struct exchange *exchange);
int v2_submit(struct exchange *exchange);

int v2_parse_preview(struct exchange *exchange);
int v2_preview(struct exchange *exchange);
