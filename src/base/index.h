/* Records found by a string, which is each one's first member: a `const char *`. */
#pragma once

/* A zeroed one is empty. It owns no record. */
struct index {
    void *root;
};

void *index_find(const struct index *index, const char *key);
/* For a key that is not there. */
void index_add(struct index *index, void *record);
void index_remove(struct index *index, const void *record);
/* Any record, or NULL if there is none. */
void *index_any(const struct index *index);
/* In order of key. `visit` may not add or remove. */
void index_each(const struct index *index, void (*visit)(void *record, void *context),
                void *context);
