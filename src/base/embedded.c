#include "base/embedded.h"

struct str embedded_find(const struct embedded *table, const char *path)
{
    for (; table->path; table++)
        if (streq(table->path, path))
            return (struct str){table->start, (size_t)(table->end - table->start)};
    return (struct str){0};
}
