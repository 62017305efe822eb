/* What a start does to the Operations that the last run left unfinished. */
#pragma once

#include "engine/engine.h"

/* Whatever may have been sent is reconciled at once. `keys_replaced` also reviews the unsent. */
void recover_operations(struct engine *engine, struct txn *txn, bool keys_replaced);
