/* Reading the Edge Forms' Resources inside a transaction. For any thread. */
#pragma once

#include "apps/apps.h"

/* Kinds of claim. Each name is a Worker's UID, but for CLAIM_HOST. */
#define CLAIM_DEPLOYMENT "deployment"
#define CLAIM_ENDPOINT "endpoint"
#define CLAIM_HOST "host"

/* The UID of the reference at a pointer into a spec, or NULL. */
const char *referent_uid(const json_t *spec, const char *pointer);
/* Whether a Version's spec declares the handler. */
bool declares(const json_t *spec, const char *handler);

/* Each returns a new value, or NULL if `uid` is NULL or no live Resource has it. */
json_t *spec_of(struct txn *txn, const char *uid);
json_t *observed_of(struct txn *txn, const char *uid);

/* [{resourceUid, weight}] of the Worker's active Deployment; NULL if it has none. */
json_t *selected_versions(struct txn *txn, const char *worker);

/* In a write: sets members of the Resource's `observed`. Takes over `news`. */
void amend_observed(struct txn *txn, const char *uid, json_t *news);
