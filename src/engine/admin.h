/* Spaces, principals and tokens. For admins, but that a principal may manage its own tokens. */
#pragma once

#include "engine/task.h"

/* Returns 1 if it has only purged some of an earlier Space of that name, and must be repeated. */
int admin_put_space(struct task *task, const char *name);
int admin_delete_space(struct task *task, const char *name);
/* Removes some of a deleted Space's Operations, and returns whether there may be more. */
bool admin_purge_space(struct task *task, const char *name);

int admin_get_principal(struct task *task, const char *name, struct principal *out);
int admin_put_principal(struct task *task, const struct principal *principal);
int admin_delete_principal(struct task *task, const char *name);

/* Whether the caller may see and change the tokens of a principal, and it exists. */
int admin_require_token_access(struct task *task, const char *principal);
/* Appends the token, and sets its id. */
int admin_add_token(struct task *task, const char *principal, struct buf *token, const char **id);
int admin_delete_token(struct task *task, const char *principal, const char *id);
