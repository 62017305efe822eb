/* Reading Resources, for a caller. */
#pragma once

#include "engine/task.h"

int resource_read(struct task *task, const char *uid, struct resource_view *out);

/* `filter` needs no viewer or Form id: the caller and `form_url`, which may be NULL, give them. */
void resources_list(struct task *task, struct resource_filter filter, const char *form_url,
                    resource_visitor *visit, void *context);

int resource_list_referrers(struct task *task, const char *uid, struct span span,
                            resource_visitor *visit, void *context);
