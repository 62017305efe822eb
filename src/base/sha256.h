#pragma once

#include "base/str.h"

/* In lower-case hex. */
struct sha256_text {
    char text[65];
};

struct sha256_text sha256_text(struct str bytes);
