/*
 * Records that bind names to bytes for good: the identity ledger, which only grows, and freeze
 * manifests, which never change. docs/versioning.md has their formats.
 */
#pragma once

#include "cli/session.h"
#include "package/document.h"

#define FLAG_LEDGER                                                                                \
    {                                                                                              \
        "ledger", 0, "FILE", "the identity ledger, if it is not ledger.json", false                \
    }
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
    json_t *entries;   /* of a ledger, by id; a retired one has retiredBecause */
    bool with_history; /* once it is verified, only if a commit has it */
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
/* Checks the file or package at a path from the root, and appends a file's bytes to `content`. */
bool book_check_file(struct book *book, const char *path, const char *digest, struct buf *content);
/* The path from the root to a file or package, which lives as long as the session, and its digest.
 */
const char *book_locate(struct book *book, const char *file, struct digest *digest);

/* Opens a ledger, which need not exist yet, and verifies it. */
int ledger_open(struct book *out, struct session *session, const char *path);
/* Fills `entries`, and checks them against the files and the history. */
int ledger_verify(struct book *ledger);
/* In memory. 1 if it is new, 0 if it has these bytes already, and -1 if it is taken or retired. */
int ledger_add(struct book *ledger, const char *id, const char *digest, const char *path);

/* freeze.c */
int freeze_verify(struct book *manifest);
