/*
 * The executor. Each target has a lane, with its own threads and slots, so that a slow one holds
 * up no other. A lane sleeps until a commit wakes it or a reconciliation falls due.
 */
#pragma once

#include "engine/engine.h"

/* Takes over the target. The lane works for the Forms that form_serve() gives it. */
struct lane *lane_open(struct engine *engine, struct target *target);
/* The Form may have work; 0 is any Form. */
void lanes_wake(struct engine *engine, int64_t form_id);

/* The lane's next Form after `form`, or its first for NULL; NULL past the last. */
const struct form *lane_next_form(const struct lane *lane, const struct form *form);
struct target *lane_target(const struct lane *lane);

void lanes_close(struct engine *engine);
