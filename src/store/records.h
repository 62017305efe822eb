/*
 * The records in the store, and every way to reach them. A get returns whether it found one.
 * A list calls `visit` for each item of its span, until `visit` returns false. A foresee lets a
 * remote database answer the matching get together with those of the other jobs in a batch.
 */
#pragma once

#include "store/store.h"
#include "wire/api.h"

struct span {
    const char *after; /* "" at first */
    int64_t limit;
};

/* meta.c */

const char *store_get_meta(struct txn *txn, const char *name);
void store_put_meta(struct txn *txn, const char *name, const char *value);
/* Where this Host keeps its blobs; NULL if that is on a disk. */
const char *store_get_s3_url(struct txn *txn);
void store_put_s3_url(struct txn *txn, const char *url);
/* Changes a row that means nothing, so that the commit must write and sync. */
void store_touch(struct txn *txn);

struct form_record {
    int64_t id;
    const char *url;
    struct str contract;
};

bool store_get_form(struct txn *txn, const char *url, struct form_record *record);
bool store_get_form_by_id(struct txn *txn, int64_t id, struct form_record *record);
void store_add_form(struct txn *txn, const char *url, struct str contract);
void store_list_forms(struct txn *txn, bool (*visit)(const struct form_record *, void *),
                      void *context);

/* access.c */

enum permission {
    MAY_READ = 1,
    MAY_WRITE = 2,
    MAY_USE = 4,
    MAY_ALL = 7
};

struct grant {
    const char *space;
    unsigned permissions;
};

struct principal {
    const char *name;
    bool admin;
    struct grant *grants; /* in order of Space */
    size_t grant_count;
};

struct token {
    const char *id;
    int64_t created_at;
};

/* Changes whenever a token or a permission may have been taken away or given. */
int64_t store_access_epoch(struct txn *txn);
void store_foresee_access(struct txn *txn);

void store_foresee_space(struct txn *txn, const char *space);
/* The Space's count of unfinished Operations, or -1 if there is no such Space. */
int64_t store_space_load(struct txn *txn, const char *space);
void store_add_space_load(struct txn *txn, const char *space, int change);
void store_put_space(struct txn *txn, const char *space);
/* With its grants and its uploads. Its Operations are left to store_purge_operations(). */
void store_delete_space(struct txn *txn, const char *space);
/* Those where `viewer` has a grant. */
void store_list_spaces(struct txn *txn, const struct principal *viewer, struct span span,
                       bool (*visit)(const char *, void *), void *context);

bool store_get_principal(struct txn *txn, const char *name, struct principal *principal);
void store_put_principal(struct txn *txn, const struct principal *principal);
void store_delete_principal(struct txn *txn, const char *name);
void store_list_principals(struct txn *txn, struct span span,
                           bool (*visit)(const struct principal *, void *), void *context);

/* The name of the principal that holds the token, or NULL. */
const char *store_token_holder(struct txn *txn, struct str hash);
void store_add_token(struct txn *txn, const char *principal, const struct token *token,
                     struct str hash);
bool store_delete_token(struct txn *txn, const char *principal, const char *id);
void store_list_tokens(struct txn *txn, const char *principal, struct span span,
                       bool (*visit)(const struct token *, void *), void *context);
/* Whether an admin has a token, besides that one of `principal`, or all of its if `id` is NULL. */
bool store_has_other_admin_token(struct txn *txn, const char *principal, const char *id);

/* resources.c */

struct resource {
    const char *uid, *space;
    const char *name; /* NULL once deleted; the row stays as long as its Operations do */
    int64_t form;
    struct str offering;   /* the selection, as JSON; none for `default` */
    struct str parameters; /* the Offering's, as JSON; none for {} */
    /* The API's document, ready to send but for `offering`. It ends with the three parts below. */
    struct str document;
    int64_t spec_len, observed_len, output_len;
    struct str spec, observed, output; /* not columns: see engine/documents.h */
    int64_t revision; /* of the row: a write of a stale copy fails its transaction */
    int64_t generation, observed_generation, observed_at;
    enum phase phase;
    const char *last_operation;
    int64_t retain_until; /* the latest of its Operations', so that they expire in order */
    int64_t fence;        /* rises with every call to the target */
    struct str state;     /* the target's private note, sealed */
    struct str kept;      /* private inputs that outlive their Operation, sealed */
};

/* As much of a Resource as a read needs. It lasts for the visit only. */
struct resource_view {
    struct str uid, offering, document;
};

typedef bool resource_visitor(const struct resource_view *view, void *context);

struct resource_filter {
    const struct principal *viewer; /* only what it may read; NULL for everything */
    const char *space, *name;       /* NULL for any */
    int64_t form;                   /* 0 for any */
    struct span span;
};

void store_foresee_resource(struct txn *txn, const char *uid);
void store_foresee_view(struct txn *txn, const char *uid); /* in a read only */
void store_foresee_name(struct txn *txn, const char *space, const char *name);
bool store_get_resource(struct txn *txn, const char *uid, struct resource *record);
/* Also for a deleted one, whose document is none. `space` comes back in the pool. */
bool store_view_resource(struct txn *txn, const char *uid, const char **space,
                         struct resource_view *view);
bool store_has_name(struct txn *txn, const char *space, const char *name);
bool store_space_has_resources(struct txn *txn, const char *space);
/* Inserts a record whose revision is 0, and updates any other. */
void store_put_resource(struct txn *txn, struct resource *record);
/* Removes the row of one that was deleted. */
void store_drop_resource(struct txn *txn, const char *uid);
void store_list_resources(struct txn *txn, const struct resource_filter *filter,
                          resource_visitor *visit, void *context);

/* links.c: which Resource refers to which, and the last generation of it that did. */

void store_put_link(struct txn *txn, const char *source, const char *target, int64_t generation);
void store_drop_links_before(struct txn *txn, const char *source, int64_t generation);
bool store_is_linked_to(struct txn *txn, const char *target);
bool store_has_link(struct txn *txn, const char *source, const char *target);
/* Whether `source` is `target` or refers to it by any chain; -1 if it reaches too many to say. */
int store_reaches(struct txn *txn, const char *source, const char *target);
/* `target` itself, and every Resource that refers to it by any chain. */
void store_list_dependents(struct txn *txn, const char *target,
                           void (*visit)(struct str uid, void *), void *context);
void store_list_referrers(struct txn *txn, const char *target, struct span span,
                          resource_visitor *visit, void *context);
void store_list_referents(struct txn *txn, const char *source, resource_visitor *visit,
                          void *context);

/* operations.c */

struct operation {
    const char *id, *resource_uid;
    int64_t previous; /* id_seq() of the Resource's Operation before this one, or 0 */
    int64_t form;
    const char *space, *principal;
    enum action action;
    int64_t generation, created_at;
    struct str replay_key;  /* a hash of the API version, the principal and the key */
    struct str fingerprint; /* a hash of the request, less the values of its private inputs */
    struct str input_names; /* as a JSON array; none if the request had no private input */
    struct str inputs_tag;  /* the keyed hash that compares their values */

    int64_t revision;
    enum op_status status;
    enum effect effect;
    int64_t updated_at, retain_until;
    int64_t due;       /* when the executor should take it; 0 while it is taken or cannot be */
    int64_t node;      /* that is making its call; 0 while there is none */
    int64_t claim;     /* tells that call from every other */
    int64_t attempts;  /* calls that ended without a known effect */
    bool resend;       /* reconciling has shown that the next call may be `apply` */
    struct str inputs; /* the private inputs, sealed, until `inputs_expire` */
    int64_t inputs_expire;
    struct str kept;     /* those of them that the Resource keeps, sealed, once they were sent */
    const char *reason;  /* the error's code, or why it waits for input */
    const char *message; /* the error's */
    const char *resolved_by;
};

typedef bool operation_visitor(const struct operation *operation, void *context);

struct operation_filter {
    const struct principal *viewer; /* only what it may read; NULL for everything */
    const char *space;              /* NULL for any */
    unsigned statuses;              /* a bit for each */
    int64_t before;                 /* an id_seq() */
    int64_t limit;
};

void store_foresee_operation(struct txn *txn, const char *id);
void store_foresee_replay(struct txn *txn, struct str replay_key);
bool store_get_operation(struct txn *txn, const char *id, struct operation *record);
bool store_get_operation_at(struct txn *txn, int64_t seq, struct operation *record);
bool store_get_replay(struct txn *txn, struct str replay_key, struct operation *record);
/* Inserts a record whose revision is 0, and updates any other. */
void store_put_operation(struct txn *txn, struct operation *record);
/* Newest first. */
void store_list_operations(struct txn *txn, const struct operation_filter *filter,
                           operation_visitor *visit, void *context);
int64_t store_count_operations(struct txn *txn, enum op_status status);

/* The Form's Operation that is due first, in the first Space past `after` that has one. */
bool store_next_due(struct txn *txn, int64_t form, const char *after, struct operation *record);
/* The Operation whose private inputs expire first. */
bool store_next_with_inputs(struct txn *txn, struct operation *record);
/* The finished Operation that expires first. */
bool store_next_finished(struct txn *txn, struct operation *record);
/* With the row of the Resource that it deleted, if it did. */
void store_delete_operation(struct txn *txn, const struct operation *record);
/* The same for some of a deleted Space's. Returns whether there may be more. */
bool store_purge_operations(struct txn *txn, const char *space);

/* entries.c: KeyValueEntry's collection. Two return whether they changed an entry. */

struct entry {
    const char *space, *owner;
    struct str key, value;
};

void store_foresee_entry(struct txn *txn, const struct entry *entry);
bool store_add_entry(struct txn *txn, const struct entry *entry);
bool store_replace_entry(struct txn *txn, const struct entry *entry);
void store_delete_entry(struct txn *txn, const struct entry *entry);
