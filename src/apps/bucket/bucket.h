/* The binding of an ObjectBucket. */
#pragma once

#include "apps/items/items.h"
#include "wire/data.h"

/* Starts `item` from the arguments key and contentType. */
int argument_object(struct binding_call *call, struct item *item);
/* Answers {etag, size}. */
void answer_written(struct binding_call *call, const struct item *object);

/* multipart.c: four of its methods. */
void upload_create(struct binding_call *call);
void upload_part(struct binding_call *call);
void upload_complete(struct binding_call *call);
void upload_abort(struct binding_call *call);
