/*
 * A file for each Resource whose last call may still have processes. It gives their mark to the
 * next call, in this run of the Host or a later one. It is never synced: what loses it ends them.
 */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

struct record {
    char *path;
    int fd; /* locked for as long as the call lasts */
    uint64_t mark;
};

enum record_result {
    RECORD_TAKEN,
    RECORD_UNWRITABLE,
    RECORD_OCCUPIED, /* an earlier call's processes may live on */
};

/* Ends the processes of an earlier call under `name`, then records a new mark. */
enum record_result record_take(struct record *record, const char *folder, const char *name,
                               struct error *error);
/* Ends the processes of every call recorded in the folder, whether or not its driver still is. */
void records_sweep(const char *folder);
/* For a record that was taken. `keep` leaves the mark's processes to the next call. */
void record_release(struct record *record, bool keep);
