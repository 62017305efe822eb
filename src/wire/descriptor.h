/* A Form's descriptor: the part of its contract that is data. docs/drivers.md has the format. */
#pragma once

#include "base/schema.h"

struct descriptor {
    json_t *document; /* as given; the other members borrow from it */
    const char *url;
    const char *kind;
    struct schema *schema;
    const json_t *private_inputs; /* NAME: {required, kept}; NULL if the Form has none */
};

/* Checks the whole document, and keeps a reference to it. The error points into it. */
struct descriptor *descriptor_new(json_t *document, struct error *error);
void descriptor_free(struct descriptor *descriptor);
DEFINE_CLEANUP(struct descriptor, descriptor_free)

/* Appends, canonically, all that may never change under the URL: everything but its prose. */
void descriptor_write_contract(struct buf *out, const struct descriptor *descriptor);

/* The pointer of the first immutable field that differs, defaults considered, or NULL. */
const char *descriptor_changed_immutable(const struct descriptor *descriptor, const json_t *before,
                                         const json_t *after);

/* One place in a spec where the descriptor expects a reference. */
struct reference {
    const char *pointer; /* with real indexes for the stars */
    const char *form;    /* the URL that the target must have */
    json_t *value;       /* whatever stands there: {resourceUid} if the spec is valid */
};

/* Visits those that are present, in order, until `visit` returns other than 0; returns that. */
int descriptor_each_reference(const struct descriptor *descriptor, const json_t *spec,
                              int (*visit)(const struct reference *reference, void *context),
                              void *context);
/* The same by the `references` of a descriptor that has not been compiled. */
int references_each_at(const json_t *places, const json_t *spec,
                       int (*visit)(const struct reference *reference, void *context),
                       void *context);

/*
 * Whether the message of an `invalid_spec` begins with the JSON Pointer of something that is no
 * reference, so that no change to another Resource cures it. No Host has to word it so.
 */
bool refusal_spares_references(const struct descriptor *descriptor, const json_t *spec,
                               const char *message);

/* A flag of a private input: "required" or "kept". */
bool descriptor_input_is(const struct descriptor *descriptor, const char *name, const char *flag);
/* The pointer to the list in a spec that names further private inputs, or NULL. */
const char *descriptor_input_names(const struct descriptor *descriptor);
/* A new object, NAME: flags, of the private inputs that go with this spec. */
json_t *descriptor_inputs(const struct descriptor *descriptor, const json_t *spec);
