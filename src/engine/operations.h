/* What a caller can do with an Operation after it is accepted. */
#pragma once

#include "engine/task.h"

int operation_read(struct task *task, const char *id, struct operation *out);

/* `filter` needs no viewer. With `resource_uid`, only that Resource's history. */
void operations_list(struct task *task, struct operation_filter filter, const char *resource_uid,
                     operation_visitor *visit, void *context);

/* Takes the original private inputs again, and resumes the Operation if it waits for them. */
int operation_replenish(struct task *task, const char *id, const json_t *inputs,
                        struct operation *out);

/* Settles it on an admin's word: succeeded, failed with `effect`, or retry. */
int operation_resolve(struct task *task, const char *id, enum verdict verdict, enum effect effect,
                      struct operation *out);
