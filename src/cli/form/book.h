/*
 * Records that bind names to bytes for good: the identity ledger, which only grows, and freeze
 * manifests, which never change. docs/versioning.md has their formats.
 */
#pragma once

#include "cli/session.h"
#include "package/document.h"

#define FLAG_ROOT                                                                                  \
    {                                                                                              \
        "root", 0, "DIR", "where its paths start, if not in its own folder", false                 \
    }
#define FLAG_NO_HISTORY                                                                            \
    {                                                                                              \
        "no-history", 0, NULL, "do not check against git history", false                           \
    }

/* A ledger or a manifest. A zeroed one is closed. */
struct book {
    struct session *session;
    const char *path;
    char *folder;
    char *root; /* a real path */
    json_t *document;
    json_t *entries;      /* of a ledger, by id; a retired one has retiredBecause */
    char *top;            /* of its git work tree; NULL if no history is checked */
    const char *added_in; /* once it is verified, the first commit that has this path, if any */
    size_t faults;
    int lock; /* 0 for none */
};

#define AUTO_BOOK CLEANUP(book_close) struct book

/* Locks its folder, and reads it. If there is no such file, `blank` stands in unless it is NULL. */
int book_open(struct book *out, struct session *session, const char *path, const json_t *blank);
int book_save(struct book *book);
void book_close(struct book *book);
bool book_is_ledger(const json_t *document);

/* Prints one fault, and counts it. book_verdict() then fails. */
void book_fault(struct book *book, const char *format, ...) PRINTF(2, 3);
int book_verdict(struct book *book);
/* The part of an absolute path that is below the root, or NULL. */
const char *book_path_to(const struct book *book, const char *real);
/* Checks the file or package at a path from the root, and appends a file's bytes to `content`. */
bool book_check_file(struct book *book, const char *path, const char *digest, struct buf *content);
/* The path from the root to a file or package, which the session keeps, and its digest. */
const char *book_locate(struct book *book, const char *file, struct digest *digest);

/* Whether a file that first held `first` took the place of one that last held `earlier`. */
typedef bool book_continues(const json_t *first, const json_t *earlier);
/* A new array of its versions in git, oldest first, under each path that it has had. */
json_t *book_versions(struct book *book, book_continues *continues);

/* freeze.c */
int freeze_verify(struct book *manifest);
