/* What Host API v1 keeps beside the engine's records. No v2 request touches these tables. */
#pragma once

#include "store/records.h"

/* v1_packages.c */

struct v1_package {
    const char *name; /* GROUP/KIND/VERSION */
    const char *schema_digest, *package_digest;
    const char *target;    /* the engine's key for what has its effects */
    const char *publisher; /* the identity that signed it; NULL if it was installed unsigned */
    bool revoked;
};

bool store_v1_is_on(struct txn *txn);
int64_t store_v1_count_packages(struct txn *txn);
bool store_v1_get_package(struct txn *txn, const char *name, struct v1_package *record);
/* In order of name, those whose name goes on after `prefix`. */
void store_v1_list_packages(struct txn *txn, const char *prefix, struct span span,
                            bool (*visit)(const struct v1_package *, void *), void *context);
struct str store_v1_get_definition(struct txn *txn, const char *name);
void store_v1_add_package(struct txn *txn, const struct v1_package *record, struct str definition);
/* Only `publisher` and `revoked` change. */
void store_v1_update_package(struct txn *txn, const struct v1_package *record);

/* A publisher policy's last accepted checkpoint, by the policy's digest; none at first. */
struct str store_v1_get_pin(struct txn *txn, const char *policy);
void store_v1_put_pin(struct txn *txn, const char *policy, struct str pin);

/* v1_resources.c */

/* One for each live Resource of the engine in a Space of v1. */
struct v1_resource {
    const char *uid, *space;
    const char *address; /* NAME.KIND.GROUP, which is the engine's name for it */
    const char *form;    /* its package's name */
    int64_t generation;  /* 0 until its create has had an effect */
    int64_t revision;
    struct str document; /* ready to send */
    struct str held;     /* {pins, claims} of this generation */
    struct str wanted;   /* {spec, pins, claims} of its unfinished create or update */
};

/* What a list shows of one. It lasts for the visit. */
struct v1_view {
    const char *address, *last_operation;
    enum phase phase;
    struct str document;
};

bool store_v1_get_resource(struct txn *txn, const char *uid, struct v1_resource *record);
bool store_v1_find_resource(struct txn *txn, const char *space, const char *address,
                            struct v1_resource *record);
/* In order of address, the Space's whose address goes on after `prefix`. */
void store_v1_list_resources(struct txn *txn, const char *space, const char *prefix,
                             struct span span, bool (*visit)(const struct v1_view *, void *),
                             void *context);
void store_v1_put_resource(struct txn *txn, const struct v1_resource *record);
void store_v1_drop_resource(struct txn *txn, const char *uid);

/* A finished Operation's document. It goes when the engine's Operation expires. */
struct str store_v1_get_result(struct txn *txn, const char *operation);
void store_v1_add_result(struct txn *txn, const char *operation, struct str document);

struct v1_replay {
    const char *key, *fingerprint;       /* digests */
    const char *space, *uid, *operation; /* what the answer is about; each may be NULL */
    int64_t expires;
    int64_t status, revision;
    struct str body;
};

bool store_v1_get_replay(struct txn *txn, const char *key, struct v1_replay *record);
/* Also removes a few that have expired. */
void store_v1_add_replay(struct txn *txn, const struct v1_replay *record);
/* The Resource's, but for that of the Operation `spared`, which may be "". */
void store_v1_drop_replays(struct txn *txn, const char *uid, const char *spared);
void store_v1_drop_replay_of(struct txn *txn, const char *uid, const char *operation);

/* Before store_delete_space(). */
void store_v1_forget_space(struct txn *txn, const char *space);

/* v1_manifests.c */

/* Before a principal's name, it gives the `space` of that principal's uploads. */
#define V1_UPLOADER "~@"

/* Whoever holds a committed manifest holds all its files, for at least as long. */
struct v1_manifest {
    const char *holder; /* an upload's id, or a Resource's UID */
    const char *space, *digest;
    bool committed;
    int64_t expires;     /* NEVER for a Resource */
    struct str document; /* canonical */
};

/* None of these finds one that has expired. */
bool store_v1_get_upload(struct txn *txn, const char *space, const char *id,
                         struct v1_manifest *record);
bool store_v1_find_upload(struct txn *txn, const char *space, const char *digest,
                          struct v1_manifest *record);
/* A committed one that the principal uploaded, or that is in a Space where it may read or use. */
bool store_v1_find_manifest(struct txn *txn, const char *principal, const char *digest,
                            struct v1_manifest *record);
/* The same question about a file, by its bare SHA-256. */
bool store_v1_holds_file(struct txn *txn, const char *principal, const char *digest);

/* Also removes a few that have expired. */
void store_v1_put_manifest(struct txn *txn, const struct v1_manifest *record);
void store_v1_drop_manifest(struct txn *txn, const char *holder);
/* Gives a Resource custody of a file that somebody holds already. */
void store_v1_adopt_file(struct txn *txn, const struct v1_manifest *custody, const char *digest);
