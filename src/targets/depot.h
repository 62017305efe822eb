/* A place for blobs other than this node's disk. Its functions block, and are for any thread. */
#pragma once

#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>

#define WHOLE_BLOB (-1)

struct extent {
    int64_t offset, length; /* the length may be WHOLE_BLOB, with the offset 0 */
};

enum depot_result {
    DEPOT_FAILED = -1,
    DEPOT_DONE,
    DEPOT_LACKS_IT,
};

struct depot {
    /* 1, -1, or 0 if it is this node's own folder after all. NULL if it never is. */
    int (*is_elsewhere)(struct depot *depot, bool to_write, struct error *error);
    /* Makes the file's content durable under the name. */
    enum depot_result (*put)(struct depot *depot, const char *name, int fd, struct error *error);
    /* Fills an empty file, and leaves its position at the start. */
    enum depot_result (*get)(struct depot *depot, const char *name, struct extent extent, int fd,
                             struct error *error);
    enum depot_result (*find)(struct depot *depot, const char *name, struct error *error);
    enum depot_result (*remove)(struct depot *depot, const char *name, struct error *error);
    void (*free)(struct depot *depot);
};
