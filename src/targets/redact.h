/* Takes private values out of what a target says, before anything is logged, stored or shown. */
#pragma once

#include "engine/target.h"
#include "targets/needles.h"

/*
 * Appends `text` with "[redacted]" for each of `secrets` (an array of strings), plain, encoded or
 * hashed. If the text was cut short, a secret's beginning at its end goes too.
 */
void redact_text(struct buf *out, struct str text, const json_t *secrets, bool cut_short);

/* The same in two steps, for many texts: the first takes time in proportion to the secrets. */
struct needles redact_prepare(const json_t *secrets);
void redact_prepared(struct buf *out, struct str text, const struct needles *needles,
                     bool cut_short);

/* Redacts the code, the message, `observed` and `output`, then bounds the message's length. */
void redact_outcome(struct outcome *outcome, const json_t *secrets);
