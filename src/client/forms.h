/* What the CLI and the provider both need to know about Forms and Offerings. */
#pragma once

#include "client/client.h"

#define EDGE_FORMS "https://edge.forms.takoform.com/forms/"

/* The `problem` of a wish that no Offering meets. */
#define NO_OFFERING_CHOSEN "no_offering_chosen"

/* The URL for an exact URL or for an Edge Form's Kind@version, to be freed; NULL for any other. */
char *form_expand(const char *text);
/* Kind@version for an Edge Form's URL, to be freed; NULL for any other. */
char *form_abbreviate(const char *url);

/* The Host's descriptor documents by URL. `out` stays NULL if it lacks the extension routes. */
int forms_describe(json_t **out, tako_client *client, tako_error *error);

/* takod's own descriptor document, or NULL. A URL keeps its meaning, so it holds on any Host. */
json_t *form_built_in(const char *url);

/*
 * The Offering for a create: the one with the id `wanted`, or without that the only one, if it has
 * no terms. `out` stays NULL where Offerings are off.
 */
int offering_find(json_t **out, tako_client *client, const char *form, const char *space,
                  const char *wanted, tako_error *error);

/* A tako_item_cb that collects into an array. */
int item_append(json_t *item, void *items);

/* Appends a space and the name of each Resource that refers to `uid`, if the Host tells. */
void referrers_put(struct buf *out, tako_client *client, const char *uid);

/* `caller` is from tako_whoami(). */
bool caller_may_read(const json_t *caller, const char *space);
