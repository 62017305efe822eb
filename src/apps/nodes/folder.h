/*
 * A data folder as a home: its lasting identity, and telling it from its copies. These block.
 *
 * 1. DIR/home/mark has the home's id and a generation, which rises at each start and stop, and soon
 *    after each use. It rises in the file first, so a folder that is behind the store is out of
 * date.
 * 2. The store has the inode of DIR/home/ too. A folder with another one is a copy, which may take
 *    the home's place only if it has all up to a clean stop.
 */
#pragma once

#include "engine/engine.h"
#include "store/homes.h"

/*
 * Reads what the folder says of itself: `id`, `generation`, `inode` and `label`. Returns 1, -1, or
 * 0 if it is no home yet, and then makes up one that folder_mark() can record.
 */
int folder_identify(struct home *out, const char *folder, struct pool *pool, struct error *error);
/* Raises the generation in the folder, and sets the inode. The store must follow. */
int folder_mark(struct home *home, const char *folder, struct pool *pool, struct error *error);
/* Why a folder that says `own` may not stand for the home on record; NULL if it may. */
const char *folder_fault(const struct home *own, const struct home *recorded);

/* Makes the engine's folder this node's home. `address` is HOST:PORT; an empty HOST is guessed. */
int home_enter(struct engine *engine, const char *address, struct error *error);
/* Of the home that was entered; NULL before that. For any thread. */
const char *own_home(void);
/* False once the home has been given up or taken by another node. */
bool home_is_own(struct engine *engine, struct txn *txn, struct home *record);
/* From one thread at a time. */
void home_advance(struct engine *engine);
/* Once nothing writes in the folder any more. */
void home_leave(struct engine *engine);
