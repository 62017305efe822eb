/* The data sources. */
#pragma once

#include "provider/values.h"

struct data_source {
    const struct block *block; /* NULL ends the table */
    /* Some values may still be unknown. */
    int (*check)(struct rpc *rpc, const struct values *config);
    /* Turns a checked configuration into the state. */
    int (*read)(struct rpc *rpc, struct values *values);
};

extern const struct data_source data_sources[];
