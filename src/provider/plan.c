/* Planning: create, update in place, replace, or nothing. The tool plans a delete by itself. */
#include "client/forms.h"
#include "provider/names.h"
#include "provider/state.h"

#include <inttypes.h>

#define REFUSED "The Host would refuse this"

struct plan {
    struct rpc *rpc;
    struct values prior, config, next;
    struct wish wish;
    json_t *prior_spec;
    struct buf replaces; /* of Path pointers */
};

static void plan_free(struct plan *plan)
{
    values_free(&plan->prior);
    values_free(&plan->config);
    values_free(&plan->next);
    wish_free(&plan->wish);
    json_decref(plan->prior_spec);
    buf_free(&plan->replaces);
}

static void replace_for(struct plan *plan, const char *pointer)
{
    pointers_add(&plan->replaces, rpc_path(plan->rpc, pointer));
}

static bool changes(const struct plan *plan, const char *name)
{
    return !json_same(values_get(&plan->prior, name), values_get(&plan->next, name));
}

static void set_or_unknown(struct values *values, const char *name, const char *text)
{
    if (text)
        values_set_text(values, name, text);
    else
        values_set(values, name, unknown_value());
}

static void expect_results(struct plan *plan)
{
    values_set(&plan->next, "generation", unknown_value());
    values_set(&plan->next, "observed", unknown_value());
    values_set(&plan->next, "output", unknown_value());
}

/* Sets `refusal` if the Host finds the spec invalid. Its other findings may pass by the apply. */
static bool host_accepts(struct plan *plan, const tako_change *change, tako_error *refusal)
{
    tako_client *client = plan->rpc->provider->client;
    json_auto_t *preview = NULL;
    json_t *item;
    size_t i;

    *refusal = (tako_error){0};
    if (!client->discovery.previews || plan->rpc->provider->is_applying ||
        !is_wholly_known(change->spec) || !is_wholly_known(change->private_inputs) ||
        tako_change_preview(&preview, client, change, NULL) < 0)
        return false;
    json_array_foreach(json_object_get(preview, "errors"), i, item)
        if (member_is(item, "code", "invalid_spec") && json_get_text(item, "message")) {
            fail(refusal, TAKO_EREFUSED, "%s", json_get_text(item, "message"));
            strcpy(refusal->problem, "invalid_spec");
        }
    return json_is_true(json_object_get(preview, "valid"));
}

/* A preview judges the Host as it is now, and the apply may yet change what a spec refers to. */
static int report_refusal(struct plan *plan, const tako_error *refusal)
{
    const struct descriptor *descriptor = plan->wish.form->descriptor;
    const json_t *spec = plan->wish.spec;

    if (!refusal->code)
        return 0;

    AUTO_FREE char *text = tako_json_write(spec);

    if (strstr(text, "\"resourceUid\":") &&
        !(descriptor && refusal_spares_references(descriptor, spec, refusal->message)))
        return 0;
    return rpc_failed(plan->rpc, REFUSED, refusal, NULL);
}

static int check_form(struct plan *plan, bool sends_inputs)
{
    struct form *form = plan->wish.form;

    if (provider_check_support(plan->rpc, form) < 0)
        return -1;
    if (!sends_inputs || !json_is_object(plan->wish.inputs) || form->support.private_inputs)
        return 0;
    return rpc_error(plan->rpc, "/private_inputs", REFUSED, "It takes no private inputs for %s.",
                     form->url);
}

static int check_required_inputs(struct plan *plan)
{
    const struct wish *wish = &plan->wish;
    json_auto_t *possible = is_unknown(wish->inputs) ? NULL : wish_possible_inputs(wish);
    const char *name;
    json_t *flags;

    json_object_foreach(possible, name, flags)
        if (json_is_true(json_object_get(flags, "required")) &&
            !json_object_get(wish->inputs, name))
            return rpc_error(plan->rpc, "/private_inputs", REFUSED,
                             "The private input %s is required.", name);
    return 0;
}

static int preview_create(struct plan *plan, const json_t *offering)
{
    tako_change change = wish_create(&plan->wish, offering);
    tako_error refusal;

    if (plan->rpc->provider->is_applying || host_accepts(plan, &change, &refusal))
        return 0;
    names_warn_if_taken(plan->rpc, &plan->wish);
    return report_refusal(plan, &refusal);
}

static int plan_create(struct plan *plan)
{
    const struct wish *wish = &plan->wish;
    const struct provider *provider = plan->rpc->provider;
    tako_client *client = provider->client;
    const json_t *offering;

    set_or_unknown(&plan->next, "host", client ? tako_client_origin(client) : NULL);
    set_or_unknown(&plan->next, "offering", wish->offering);
    values_set(&plan->next, "uid", unknown_value());
    expect_results(plan);
    if (!client || !wish->form || provider->is_destroying)
        return 0;
    if (check_form(plan, true) < 0 || check_required_inputs(plan) < 0 ||
        (wish->space && names_check_space(plan->rpc, wish->space) < 0))
        return -1;
    if (!wish->space || is_unknown(values_get(&plan->config, "offering")))
        return 0;
    if (provider_offering(&offering, plan->rpc, wish->form->url, wish->space, wish->offering) < 0)
        return -1;
    values_set(&plan->next, "offering", json_object_get(offering, "id"));
    return wish->name ? preview_create(plan, offering) : 0;
}

/* The tool marks no cause inside a dynamic value, so a warning names it. */
static void replace_for_field(struct plan *plan, const char *field, const char *why)
{
    AUTO_FREE char *pointer = xasprintf("/spec%s", field);

    replace_for(plan, "/spec");
    rpc_warning(plan->rpc, pointer, "An immutable field forces replacement",
                "%s is immutable, and %s.", pointer, why);
}

/* What is unknown may turn out different, and the apply could not then switch to replacing. */
static void compare_immutable_fields(struct plan *plan)
{
    const struct descriptor *descriptor = plan->wish.form->descriptor;
    const char *changed;
    json_t *field;
    size_t i;

    if (!descriptor)
        return;
    json_array_foreach(json_object_get(descriptor->document, "immutable"), i, field)
        if (!is_known_at(plan->wish.spec, json_string_value(field))) {
            replace_for_field(plan, json_string_value(field), "is not known until the apply");
            return;
        }
    if ((changed = descriptor_changed_immutable(descriptor, plan->prior_spec, plan->wish.spec)))
        replace_for_field(plan, changed, "differs from the Resource's");
}

static int compare_identity(struct plan *plan)
{
    static const char *const fixed[] = {"/form", "/name", "/space", "/offering"};
    AUTO_FREE char *url = NULL;

    if (values_form(&url, plan->rpc, &plan->prior) < 0)
        return -1;
    if (url && plan->wish.form && streq(url, plan->wish.form->url))
        values_copy(&plan->next, &plan->prior, "form"); /* in whichever way that was written */
    for (size_t i = 0; i < COUNT(fixed); i++)
        if (changes(plan, fixed[i] + 1))
            replace_for(plan, fixed[i]);
    if (str_equal(json_str(values_get(&plan->prior, "phase")), STR("deleting")))
        replace_for(plan, "/phase");
    if (plan->replaces.len == 0) {
        plan->prior_spec = spec_to_send(plan->wish.form, &plan->prior);
        compare_immutable_fields(plan);
    }
    return 0;
}

/* Whether the Host would take the spec for a new Resource. */
static bool could_create(struct plan *plan)
{
    const struct wish *wish = &plan->wish;
    json_auto_t *offering = NULL;
    AUTO_BUF unused_name = {0};
    tako_error refusal;

    offering_find(&offering, plan->rpc->provider->client, wish->form->url, wish->space,
                  values_text(&plan->next, "offering"), NULL);

    tako_change change = wish_create(wish, offering);

    buf_printf(&unused_name, "preview-%" PRId64, clock_now());
    change.name = unused_name.ptr;
    return host_accepts(plan, &change, &refusal);
}

/*
 * A spec that is refused only as an update has an immutable field changed. Without a descriptor
 * that is the one way to tell. With one it is something else, and the user's to decide: an error
 * would stop -replace too.
 */
static int preview_update(struct plan *plan, bool rotates)
{
    tako_change change = wish_update(&plan->wish, values_text(&plan->prior, "uid"),
                                     state_generation(&plan->prior), rotates);
    tako_error refusal;

    if (host_accepts(plan, &change, &refusal) || !refusal.code)
        return 0;
    if (!could_create(plan))
        return report_refusal(plan, &refusal);

    bool replaces = !plan->wish.form->descriptor && changes(plan, "spec");

    if (replaces)
        replace_for(plan, "/spec");
    rpc_warning(plan->rpc, "/spec", "The Host refuses this as an update", "%s\n\n%s",
                refusal.message,
                replaces ? "It accepts it for a new Resource, so this one is replaced."
                         : "It accepts it for a new Resource, which -replace would make.");
    return 0;
}

static int plan_update(struct plan *plan)
{
    static const char *const kept[] = {"host", "uid", "generation", "observed", "output"};

    if (state_check_host(plan->rpc, &plan->prior) < 0)
        return -1;
    names_hold(plan->rpc->provider, &plan->prior);
    for (size_t i = 0; i < COUNT(kept); i++)
        values_copy(&plan->next, &plan->prior, kept[i]);
    if (!values_get(&plan->config, "offering"))
        values_copy(&plan->next, &plan->prior, "offering");
    if (!values_get(&plan->prior, "host"))
        return rpc_error(plan->rpc, "", "Cannot plan",
                         "The state names no Host. Plan once without -refresh=false.");
    if (compare_identity(plan) < 0)
        return -1;
    if (plan->replaces.len)
        return 0; /* the tool now asks for the plan of a create */

    bool rotates = changes(plan, "private_inputs_version") && plan->wish.inputs;
    bool same = spec_same(plan->wish.form, plan->prior_spec, plan->wish.spec);

    if (same && !values_get(&plan->config, "spec"))
        values_copy(&plan->next, &plan->prior, "spec"); /* an import gives {} */
    if (!rotates && same && !changes(plan, "phase"))
        return 0;
    expect_results(plan);
    return check_form(plan, rotates) < 0 ? -1 : preview_update(plan, rotates);
}

int resource_plan(struct rpc *rpc)
{
    const ChangeRequest *request = rpc->request;
    PlanResponse *response = rpc->response;
    CLEANUP(plan_free) struct plan plan = {.rpc = rpc};

    if (values_read(&plan.prior, rpc, &resource_block, request->prior) < 0 ||
        values_read(&plan.config, rpc, &resource_block, request->config) < 0)
        return -1;
    plan.next = values_clone(&plan.config);
    if (plan.config.exists) {
        if (wish_read(&plan.wish, rpc, &plan.config) < 0 ||
            (!request->note.len && names_claim(rpc, &plan.wish) < 0))
            return -1;
        /* For a replacement the tool asks again, and then brings this back. No state keeps it. */
        if (plan.prior.exists)
            response->note = (ProtobufCBinaryData){1, (uint8_t *)"1"};
        set_or_unknown(&plan.next, "space", plan.wish.space);
        values_set_text(&plan.next, "phase", "idle");
        if ((plan.prior.exists ? plan_update(&plan) : plan_create(&plan)) < 0)
            return -1;
    }
    response->state = values_write(rpc, &plan.next);
    response->replaces = rpc_array(rpc, &response->n_replaces, &plan.replaces);
    return 0;
}
