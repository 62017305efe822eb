/*
 * Revocation. A publisher signs checkpoints, each of which lists every statement so far. Whoever
 * relies on them keeps a pin of the last one for each policy, and takes only its direct successor.
 */
#pragma once

#include "package/package.h"
#include "package/trust.h"

#define REVOCATION_MAX_BYTES (128 * MIB)

/* One whose signature and place in the chain have both been verified. */
struct checkpoint;

/* The checkpoint after `pin`, or the first of a chain if that is NULL. */
struct checkpoint *checkpoint_advance(const struct publisher *publisher, struct str text,
                                      struct str bundle, const json_t *pin, struct error *error);
/* The very checkpoint that `pin` was made from, verified again. */
struct checkpoint *checkpoint_reopen(const struct publisher *publisher, struct str text,
                                     struct str bundle, const json_t *pin, struct error *error);
void checkpoint_free(struct checkpoint *checkpoint);
DEFINE_CLEANUP(struct checkpoint, checkpoint_free)
#define AUTO_CHECKPOINT CLEANUP(checkpoint_free_pointer) struct checkpoint

/* Borrowed. Store it under the publisher's policy before acting on the checkpoint. */
const json_t *checkpoint_pin(const struct checkpoint *checkpoint);

/* 0 if the package is not revoked. 1 if it is, or -1 if the checkpoint cannot say, with why. */
int checkpoint_revokes(const struct checkpoint *checkpoint, const json_t *form_ref,
                       const char *package_digest, struct error *error);

/* What follows checks no signature, and so grants nothing. Each returns a new value. */

/* From canonical text alone: a checkpoint that is consistent in itself, and a statement's entry. */
json_t *revocation_parse_checkpoint(struct str text, struct error *error);
json_t *revocation_entry(struct str statement, struct error *error);
/* The pin of a parsed checkpoint, if that is the one after `pin`. */
json_t *revocation_next_pin(const json_t *checkpoint, const json_t *pin, struct error *error);
/* The checkpoint that adds an entry to `previous`; for two NULLs, the genesis. */
json_t *revocation_append(const json_t *previous, const json_t *entry, struct error *error);
