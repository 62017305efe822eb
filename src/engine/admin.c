#include "engine/admin.h"

#include "store/v1.h"

bool admin_purge_space(struct task *task, const char *name)
{
    AUTO_FREE char *twin = xasprintf(V1_MARK "%s", name);

    return store_space_load(task->txn, name) < 0 &&
           (store_purge_operations(task->txn, name) || store_purge_operations(task->txn, twin));
}

int admin_put_space(struct task *task, const char *name)
{
    if (task_require_admin(task) < 0)
        return -1;
    if (admin_purge_space(task, name))
        return 1;
    store_put_space(task->txn, name);
    return 0;
}

int admin_delete_space(struct task *task, const char *name)
{
    if (task_require_admin(task) < 0)
        return -1;
    if (store_space_load(task->txn, name) < 0)
        return refuse(&task->problem, NOT_FOUND, "there is no Space %s", name);

    AUTO_FREE char *twin = xasprintf(V1_MARK "%s", name);
    if (store_space_has_resources(task->txn, twin))
        return refuse(&task->problem, DEPENDENCY_CONFLICT,
                      "the Space %s still has Resources of Host API v1; delete them first", name);
    if (store_space_has_resources(task->txn, name))
        return refuse(&task->problem, DEPENDENCY_CONFLICT,
                      "the Space %s still has Resources; delete them first", name);
    store_delete_space(task->txn, name);
    store_v1_forget_space(task->txn, twin);
    store_delete_space(task->txn, twin);
    return 0;
}

static int find_principal(struct task *task, const char *name, struct principal *out)
{
    if (store_get_principal(task->txn, name, out))
        return 0;
    return refuse(&task->problem, NOT_FOUND, "there is no principal %s", name);
}

/* Before one token of a principal, or all of them, stops being an admin's. */
static int keep_an_admin(struct task *task, const char *principal, const char *token_id)
{
    if (store_has_other_admin_token(task->txn, principal, token_id))
        return 0;
    return refuse(&task->problem, DEPENDENCY_CONFLICT,
                  "this would leave no admin with a token; make another first");
}

int admin_get_principal(struct task *task, const char *name, struct principal *out)
{
    return task_require_admin(task) < 0 ? -1 : find_principal(task, name, out);
}

int admin_put_principal(struct task *task, const struct principal *principal)
{
    if (task_require_admin(task) < 0)
        return -1;
    for (size_t i = 0; i < principal->grant_count; i++)
        if (store_space_load(task->txn, principal->grants[i].space) < 0)
            return refuse(&task->problem, INVALID_REQUEST,
                          "/grants/%s names a Space that does not exist; create it first",
                          principal->grants[i].space);
    if (!principal->admin && keep_an_admin(task, principal->name, NULL) < 0)
        return -1;
    store_put_principal(task->txn, principal);
    return 0;
}

int admin_delete_principal(struct task *task, const char *name)
{
    struct principal principal;

    if (admin_get_principal(task, name, &principal) < 0 || keep_an_admin(task, name, NULL) < 0)
        return -1;
    store_delete_principal(task->txn, name);
    return 0;
}

int admin_require_token_access(struct task *task, const char *principal)
{
    struct principal found;

    if (streq(task->caller->principal.name, principal))
        return 0;
    return admin_get_principal(task, principal, &found);
}

int admin_add_token(struct task *task, const char *principal, struct buf *token, const char **id)
{
    if (admin_require_token_access(task, principal) < 0)
        return -1;
    token_generate(token);
    *id = token_add(task->txn, principal, buf_str(token));
    return 0;
}

int admin_delete_token(struct task *task, const char *principal, const char *id)
{
    if (admin_require_token_access(task, principal) < 0 || keep_an_admin(task, principal, id) < 0)
        return -1;
    if (!store_delete_token(task->txn, principal, id))
        return refuse(&task->problem, NOT_FOUND, "%s has no token with this id", principal);
    return 0;
}
