/*
 * The attributes of one block: a configuration, a plan or a state. The tool tells a list from a
 * tuple where JSON does not, so an attribute that is left alone goes back byte for byte.
 */
#pragma once

#include "provider/blocks.h"
#include "provider/packed.h"
#include "provider/rpc.h"

struct values {
    const struct block *block;
    bool exists; /* false for the state before a create, and after a delete */
    struct slot {
        json_t *plain;     /* NULL if it is null */
        struct str packed; /* the bytes that it came as, which the request lends */
    } slots[MAX_ATTRIBUTES];
};

#define AUTO_VALUES CLEANUP(values_free) struct values

/* All attributes are null. */
struct values values_new(const struct block *block);
struct values values_clone(const struct values *values);
void values_free(struct values *values);

int values_read(struct values *out, struct rpc *rpc, const struct block *block, const Value *wire);
/* For the response, and with null for whatever is write-only. */
Value *values_write(struct rpc *rpc, const struct values *values);

bool values_are_known(const struct values *values);
/* NULL if it is null. */
json_t *values_get(const struct values *values, const char *name);
/* NULL if it is null or unknown. */
const char *values_text(const struct values *values, const char *name);

/* NULL makes it null. */
void values_set(struct values *values, const char *name, json_t *value);
void values_set_text(struct values *values, const char *name, const char *text);
void values_copy(struct values *values, const struct values *from, const char *name);

/* Each reports an attribute that is known and breaks the rule. `out` is set only from a value. */
int values_check_name(struct rpc *rpc, const struct values *values, const char *name);
int values_form(char **out, struct rpc *rpc, const struct values *values);
int values_duration(int64_t *out, struct rpc *rpc, const struct values *values,
                    const char *pointer);
