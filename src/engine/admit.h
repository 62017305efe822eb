/* The checks that a change must pass, in the order of docs/api.md. None of them writes. */
#pragma once

#include "engine/change.h"

struct admission {
    struct task *task;
    struct change *change;

    /* What the checks found. */
    const struct form *form;
    struct resource resource; /* as it stands; for a create, all but its UID and spec */
    json_t *old_spec;
    json_t *referents; /* the Form that each UID has been checked against */
    size_t referent_bytes;
    json_t *dependents; /* as keys, the UIDs that lead to this Resource; NULL until needed */
};

/* Comes before the idempotency key is looked up, and admission_check() after. */
int admission_authorize(struct admission *admission);
int admission_check(struct admission *admission);
void admission_free(struct admission *admission);

/* The change as its Form sees it. */
struct form_change admission_view(const struct admission *admission);
