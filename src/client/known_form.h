/*
 * What the CLI's planner and the provider each know of a Form. It is all inline, since descriptors
 * need PCRE2, which libtako must not.
 */
#pragma once

#include "client/forms.h"
#include "wire/descriptor.h"

struct form {
    SLIST_ENTRY(form) next;
    char *url;
    struct descriptor *descriptor; /* the Host's, or else a built-in one, or NULL */
    bool is_described;             /* by the Host, which therefore supports it */
    bool was_asked;                /* `support` is set */
    tako_support support;
};

SLIST_HEAD(forms, form);

/* Finds or adds it, and asks the Host nothing. `descriptors` is from forms_describe(). */
static inline struct form *known_form(struct forms *forms, const json_t *descriptors,
                                      const char *url)
{
    struct error ignored;
    struct form *form;

    SLIST_FOREACH(form, forms, next)
        if (streq(form->url, url))
            return form;

    json_t *described = json_object_get(descriptors, url);
    json_auto_t *document = described ? json_incref(described) : form_built_in(url);

    form = xcalloc(1, sizeof *form);
    form->url = xstrdup(url);
    /* One from a newer Host may be beyond this version, which then does without. */
    form->descriptor = document ? descriptor_new(document, &ignored) : NULL;
    if (described && form->descriptor) {
        form->is_described = form->was_asked = true;
        form->support = (tako_support){true, form->descriptor->private_inputs != NULL};
    }
    SLIST_INSERT_HEAD(forms, form, next);
    return form;
}

static inline void forms_free(struct forms *forms)
{
    for (struct form *form; (form = SLIST_FIRST(forms)); free(form)) {
        SLIST_REMOVE_HEAD(forms, next);
        descriptor_free(form->descriptor);
        free(form->url);
    }
}

/* Sets `support`. Returns 0 or a tako_code. */
static inline int form_ask_support(struct form *form, tako_client *client, tako_error *error)
{
    int code = form->was_asked ? 0 : tako_form_support(&form->support, client, form->url, error);

    form->was_asked |= code == 0;
    return code;
}

/* Whether two specs mean the same, defaults considered. */
static inline bool spec_same(const struct form *form, const json_t *a, const json_t *b)
{
    return json_same(a, b) ||
           (form->descriptor && schema_same_at(form->descriptor->schema, "", a, b));
}
