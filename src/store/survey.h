/* Looking over a Space: Resources in brief, searches and counts. */
#pragma once

#include "store/records.h"

/* A Resource without its documents. It lasts as long as the transaction's pool. */
struct summary {
    const char *uid, *space;
    const char *name, *former_name; /* the first until it is deleted, and then the second */
    int64_t form, generation;
    enum phase phase;
    const char *last_operation;
    bool drifted;
};

enum summary_state {
    STATE_ERROR,
    STATE_DRIFTED,
    STATE_BUSY,
    STATE_ANY
};

extern const char *const summary_state_names[STATE_ANY];

struct search {
    const char *space;
    const char *prefix, *part; /* of the name, the second in any case; "" for any */
    int64_t form;              /* 0 for any */
    enum summary_state state;
    struct span span; /* by name */
};

typedef bool summary_visitor(const struct summary *summary, void *context);

/* Notes the generation that has drifted, or 0 if it no longer has. A later one lapses it. */
void store_mark_drift(struct txn *txn, const char *uid, int64_t generation);

bool store_get_summary(struct txn *txn, const char *uid, struct summary *record);
void store_search(struct txn *txn, const struct search *search, summary_visitor *visit,
                  void *context);
/* The newest Resources that refer to it if `inward`, and otherwise that it refers to. */
void store_list_neighbours(struct txn *txn, const char *uid, bool inward, int64_t limit,
                           summary_visitor *visit, void *context);

/* Of STATE_ERROR or STATE_DRIFTED. */
int64_t store_count_trouble(struct txn *txn, const char *space, enum summary_state state);
int64_t store_count_status(struct txn *txn, const char *space, enum op_status status);
/* Each Form that has Resources there. */
void store_count_forms(struct txn *txn, const char *space,
                       void (*visit)(const char *url, int64_t count, void *), void *context);

/* The finished Operations that were accepted in one stretch of time. */
struct tally {
    int64_t start, succeeded, failed;
};

/* Fills `count` stretches of `milliseconds` each, of which the last holds the present. */
void store_tally_operations(struct txn *txn, const char *space, int64_t milliseconds,
                            struct tally *tallies, int64_t count);
