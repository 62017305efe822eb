#include "base/index.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

struct walk {
    void (*visit)(void *record, void *context);
    void *context;
};

static int compare(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void *index_find(const struct index *index, const char *key)
{
    void **node = tfind(&key, &index->root, compare);

    return node ? *node : NULL;
}

void index_add(struct index *index, void *record)
{
    if (!tsearch(record, &index->root, compare))
        abort();
}

void index_remove(struct index *index, const void *record)
{
    tdelete(record, &index->root, compare);
}

void *index_any(const struct index *index)
{
    return index->root ? *(void **)index->root : NULL;
}

static void step(const void *node, VISIT order, void *context)
{
    const struct walk *walk = context;

    if (order == postorder || order == leaf)
        walk->visit(*(void *const *)node, walk->context);
}

void index_each(const struct index *index, void (*visit)(void *record, void *context),
                void *context)
{
    twalk_r(index->root, step, &(struct walk){visit, context});
}
