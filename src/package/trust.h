/* Who published something: offline Sigstore verification. No root or publisher is built in. */
#pragma once

#include "package/document.h"

/* What an operator has chosen to trust. A zeroed one is empty. */
struct publisher {
    json_t *policy, *root;
    struct digest root_digest;
};

#define AUTO_PUBLISHER CLEANUP(publisher_free) struct publisher

/* From the text of a publisher policy and of a Sigstore trusted root. */
int publisher_parse(struct publisher *out, struct str policy, struct str root, struct error *error);
void publisher_free(struct publisher *publisher);

/* A new report if the bundle shows that the publisher signed `subject`; otherwise NULL. */
json_t *publisher_verify(const struct publisher *publisher, struct str subject, struct str bundle,
                         struct error *error);
