/* Methods that look into a queue. They are for the API: a Worker may only send. */
#pragma once

#include "apps/binding.h"

void queue_status(struct binding_call *call);
void queue_peek(struct binding_call *call);
