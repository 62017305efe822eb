#include "base/suggest.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    LONGEST_NAME = 64,
    MOST_SLIPS = 3
};

static bool alike(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`. */
static size_t edit_distance(struct str a, struct str b)
{
    size_t rows[3][LONGEST_NAME + 1] = {0};

    for (size_t j = 0; j <= b.len; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a.len; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        row[0] = i;
        for (size_t j = 1; j <= b.len; j++) {
            size_t replaced = above[j - 1] + !alike(a.ptr[i - 1], b.ptr[j - 1]);
            size_t shifted = MIN(above[j], row[j - 1]) + 1;

            row[j] = MIN(replaced, shifted);
            if (i > 1 && j > 1 && alike(a.ptr[i - 1], b.ptr[j - 2]) &&
                alike(a.ptr[i - 2], b.ptr[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a.len % 3][b.len];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    struct str known = str_of(name);
    size_t longer = MAX(known.len, suggestion->typed.len);

    if (longer > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->typed, known);
    if (distance > MOST_SLIPS || distance * 3 > longer)
        return;
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
