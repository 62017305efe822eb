/* The Resource that a `tako_resource` block asks for. What is not known yet is NULL. */
#pragma once

#include "provider/provider.h"
#include "provider/values.h"

struct wish {
    struct form *form;
    const char *space, *name, *offering;
    json_t *spec; /* as it is sent; it may be or hold unknown_value() */
    json_t *inputs;
};

#define AUTO_WISH CLEANUP(wish_free) struct wish

/* Checks all that can be checked without the Host. The wish borrows from `config`. */
int wish_read(struct wish *out, struct rpc *rpc, const struct values *config);
void wish_free(struct wish *wish);

/* descriptor_inputs(), or NULL if they are not known. */
json_t *wish_possible_inputs(const struct wish *wish);

/*
 * A new value: the `spec` of a block as it is sent. HCL says "leave it out" with null, so a null
 * member is dropped wherever the Form does not take one.
 */
json_t *spec_to_send(const struct form *form, const struct values *values);

/* The create, under an Offering's document or NULL, and the update. Both borrow. */
tako_change wish_create(const struct wish *wish, const json_t *offering);
tako_change wish_update(const struct wish *wish, const char *uid, int64_t generation,
                        bool with_inputs);
