/*
 * The provider's use of the journal, which is the CLI's.
 *
 * 1. A create stays in it until the tool has the Resource in its state: until a later run reads it
 *    from there, or the tool has received it, shut the provider down and then saved the state. It
 *    may be killed before that last step, which only a state in a local file can show.
 * 2. Only such an intent, from the same workspace, makes a Resource ours to take over.
 * 3. An update or a delete that was left open is dropped once a later run reads the Resource. The
 *    Host shows what became of it, and the new plan says what is wanted now.
 */
#pragma once

#include "provider/provider.h"

/* Opens the journal, and warns of creates that the state may lack. */
int intents_open(struct rpc *rpc);
/* The same warning, once, with no Host: to destroy an empty state, the tool only validates. */
void intents_warn_before_destroy(struct rpc *rpc);

/* The latest create of that name that an earlier run left, or NULL. */
const tako_intent *intents_find_create(struct provider *provider, const char *space,
                                       const char *name);

/* The next accepted create that an earlier run left, and whose spec names `uid`; or NULL. */
const tako_intent *intents_next_referrer(struct provider *provider, const tako_intent *previous,
                                         const char *uid);

/* The tool's state has this Resource, which was just read. */
void intents_drop_recorded(struct provider *provider, const tako_resource *resource);

/* A create is answered with this Resource; `key` is that of this run's intent, or NULL. */
void intents_deliver(struct provider *provider, const tako_resource *resource, const char *key);
/* The tool has all those answers. */
void intents_mark_delivered(struct provider *provider);
