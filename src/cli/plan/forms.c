/* What a plan knows about each Form. */
#include "cli/catalog.h"
#include "cli/plan/plan.h"

struct form *plan_form(struct plan *plan, const char *url)
{
    struct session *session = plan->session;
    json_auto_t *descriptors = NULL;
    struct error ignored;
    struct form *form;

    SLIST_FOREACH(form, &plan->forms, next)
        if (streq(form->url, url))
            return form;
    if (descriptors_fetch(&descriptors, session) < 0)
        return NULL;

    json_t *described = json_object_get(descriptors, url);
    json_auto_t *document = described ? json_incref(described) : form_built_in(url);

    form = xcalloc(1, sizeof *form);
    form->url = session_keep(session, url);
    /* One from a newer Host may be beyond this version, which then does without. */
    form->descriptor = document ? descriptor_new(document, &ignored) : NULL;
    form->label = form->descriptor ? form->descriptor->kind : form_label(session, form->url);
    if (described && form->descriptor) {
        form->is_described = form->was_asked = true;
        form->support = (tako_support){true, form->descriptor->private_inputs != NULL};
    }
    SLIST_INSERT_HEAD(&plan->forms, form, next);
    return form;
}

int form_ask_support(struct form *form, struct session *session)
{
    if (!form->was_asked &&
        tako_form_support(&form->support, session->client, form->url, &session->api) < 0)
        return api_failed(session);
    form->was_asked = true;
    return 0;
}
