#include "wire/artifact.h"

bool is_artifact_path(struct str path)
{
    size_t start = 0;

    if (path.len > ARTIFACT_MAX_PATH_BYTES || !is_utf8(path))
        return false;
    for (size_t i = 0; i <= path.len; i++) {
        unsigned char c = i < path.len ? (unsigned char)path.ptr[i] : '/';

        if (c < ' ' || strchr("\\?#\x7f", c))
            return false;
        if (c != '/')
            continue;
        if (i == start || (i - start <= 2 && memcmp(path.ptr + start, "..", i - start) == 0))
            return false;
        start = i + 1;
    }
    return true;
}
