/* A Snapshot: packages, Interfaces and Bindings in which every exact reference resolves. */
#pragma once

#include "package/document.h"

/*
 * `input` has the shape "snapshot", with paths relative to `folder`. The new object is either
 * {lane, forms, interfaces, bindings, defaults} or {diagnostics}, whatever the input's order.
 */
json_t *snapshot_compile(const json_t *input, const char *folder);
