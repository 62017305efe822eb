/* A Definition's constraints. The store has one writer, so a check and its claim are one step. */
#include "api/v1/lane.h"
#include "store/claims.h"

#define CLAIM_KIND "v1"

enum {
    MAX_CHAIN = 1024
};

static const json_t *value_at(const struct subject *subject, const json_t *constraint,
                              const char *member)
{
    const char *pointer = json_get_text(constraint, member);

    return pointer ? json_pointer_get(subject->spec, pointer) : NULL;
}

static const char *end_of(const json_t *constraint, size_t index)
{
    return json_string_value(json_array_get(json_object_get(constraint, "references"), index));
}

/* Whether a pointer is one that `pattern` stands for, where a star is any token. */
static bool fits(const char *pattern, const char *pointer)
{
    for (const char *star; (star = strstr(pattern, "/*")); pattern = star + 2) {
        size_t fixed = (size_t)(star - pattern) + 1;

        if (strncmp(pattern, pointer, fixed) != 0)
            return false;
        pointer = strchrnul(pointer + fixed, '/');
    }
    return streq(pattern, pointer);
}

/* Each of these says how the constraint is broken, or returns NULL. */

static const char *sum(struct subject *subject, const json_t *constraint)
{
    const json_t *list = value_at(subject, constraint, "list"), *item;
    long double total = 0;
    size_t i;

    json_array_foreach(list, i, item)
        total += json_number_value(json_object_get(item, json_get_text(constraint, "member")));
    return !list || total == json_number_value(json_object_get(constraint, "total"))
               ? NULL
               : "the members do not add up to the total";
}

static const char *ordered_pair(struct subject *subject, const json_t *constraint)
{
    return json_number_value(json_pointer_get(subject->spec, end_of(constraint, 0))) <=
                   json_number_value(json_pointer_get(subject->spec, end_of(constraint, 1)))
               ? NULL
               : "the first is greater than the second";
}

static const char *unique_by(struct subject *subject, const json_t *constraint)
{
    const json_t *list = value_at(subject, constraint, "list"), *item;
    json_auto_t *seen = json_object();
    size_t i;

    json_array_foreach(list, i, item) {
        const json_t *member = json_object_get(item, json_get_text(constraint, "member"));

        if (!set_add(seen, str_of(digest_json(member).text)))
            return "two elements have the same value for the member";
    }
    return NULL;
}

static const char *host_assigned(struct subject *subject, const json_t *constraint)
{
    return value_at(subject, constraint, "output") ? "only the Host may give this a value" : NULL;
}

/* Takes over `parts`, which say what is claimed. */
static const char *take(struct subject *subject, const json_t *constraint, json_t *parts)
{
    json_auto_t *whole = json_pack("[Oo]", constraint, parts);
    struct digest claim = digest_json(whole);
    const char *holder = store_claim_holder(subject->task->txn, CLAIM_KIND, claim.text);

    json_array_append_new(subject->claims, json_string(claim.text));
    return !holder || (subject->record.uid && streq(holder, subject->record.uid))
               ? NULL
               : "another Resource holds the same";
}

static const char *claim(struct subject *subject, const json_t *constraint)
{
    const json_t *value = value_at(subject, constraint, "property"), *ref = subject->form.ref;

    if (!value)
        return NULL;
    return take(subject, constraint,
                json_pack("[OOO]", json_object_get(ref, "apiVersion"), json_object_get(ref, "kind"),
                          value));
}

static const char *exclusive(struct subject *subject, const json_t *constraint)
{
    const json_t *uid = json_object_get(subject->pins, json_get_text(constraint, "reference"));

    if (!uid)
        return NULL;
    return take(
        subject, constraint,
        json_pack("[OOO?]", subject->form.ref, uid, value_at(subject, constraint, "keyedBy")));
}

static const json_t *pin_of_end(const struct subject *subject, const json_t *constraint,
                                size_t index)
{
    return json_object_get(subject->pins, end_of(constraint, index));
}

static const char *unique_pair(struct subject *subject, const json_t *constraint)
{
    const json_t *first = pin_of_end(subject, constraint, 0),
                 *second = pin_of_end(subject, constraint, 1);

    if (!first || !second)
        return NULL;
    return take(subject, constraint, json_pack("[OOO]", subject->form.ref, first, second));
}

static const char *distinct_pair(struct subject *subject, const json_t *constraint)
{
    const json_t *first = pin_of_end(subject, constraint, 0);

    return first && json_same(first, pin_of_end(subject, constraint, 1))
               ? "both name the same Resource"
               : NULL;
}

/* Adds to the array what another Resource pins there: now, and once its Operation has succeeded. */
static void add_pins_of(struct txn *txn, const char *uid, const char *pointer, json_t *uids)
{
    struct v1_resource record;

    if (!store_v1_get_resource(txn, uid, &record))
        return;

    json_auto_t *held = record.held.ptr ? json_from_store(txn, record.held) : NULL;
    json_auto_t *wanted = record.wanted.ptr ? json_from_store(txn, record.wanted) : NULL;
    json_t *now = json_object_get(json_object_get(held, "pins"), pointer);
    json_t *later = json_object_get(json_object_get(wanted, "pins"), pointer);

    json_array_append(uids, now);
    if (!json_same(now, later))
        json_array_append(uids, later);
}

static const char *acyclic(struct subject *subject, const json_t *constraint)
{
    const char *pointer = json_get_text(constraint, "reference");
    json_auto_t *reached = json_pack("[O*]", json_object_get(subject->pins, pointer));

    for (size_t i = 0; i < json_array_size(reached); i++) {
        const char *uid = json_string_value(json_array_get(reached, i));

        if (i == MAX_CHAIN)
            return "the chain is a cycle, or longer than the limit of 1024";
        if (subject->record.uid && streq(uid, subject->record.uid))
            return "the chain leads back to this Resource";
        add_pins_of(subject->task->txn, uid, pointer, reached);
    }
    return NULL;
}

static const char *same_resolved_target(struct subject *subject, const json_t *constraint)
{
    const json_t *anchor = json_object_get(subject->pins, json_get_text(constraint, "anchor"));
    const char *pointer;
    json_t *uid;

    json_object_foreach(subject->pins, pointer, uid) {
        json_auto_t *reached = json_array();

        if (!fits(json_get_text(constraint, "members"), pointer))
            continue;
        add_pins_of(subject->task->txn, json_string_value(uid),
                    json_get_text(constraint, "through"), reached);
        if (json_array_size(reached) != 1 || !json_same(json_array_get(reached, 0), anchor))
            return "a member does not lead to the anchor's Resource";
    }
    return NULL;
}

/* Every kind that a package may declare. */
static const struct rule {
    const char *kind;
    enum needs needs;
    const char *(*check)(struct subject *subject, const json_t *constraint);
} rules[] = {
    {"sum", NEEDS_SPEC, sum},
    {"orderedPair", NEEDS_SPEC, ordered_pair},
    {"uniqueBy", NEEDS_SPEC, unique_by},
    {"hostAssigned", NEEDS_SPEC, host_assigned},
    {"exclusive", NEEDS_PINS, exclusive},
    {"uniquePair", NEEDS_PINS, unique_pair},
    {"distinctPair", NEEDS_PINS, distinct_pair},
    {"acyclic", NEEDS_PINS, acyclic},
    {"sameResolvedTarget", NEEDS_PINS, same_resolved_target},
    {"claim", NEEDS_CLAIMS, claim},
};

static const struct rule *rule_of(const json_t *constraint)
{
    const struct rule *rule = rules;

    while (!member_is(constraint, "kind", rule->kind))
        rule++;
    return rule;
}

int constraints_check(struct subject *subject, enum needs needs)
{
    AUTO_BUF text = {0};
    json_t *constraint;
    size_t i;

    if (!subject->claims)
        subject->claims = json_array();
    json_array_foreach(v1_form_member(&subject->form, "constraints"), i, constraint) {
        const struct rule *rule = rule_of(constraint);
        const char *fault = rule->needs & needs ? rule->check(subject, constraint) : NULL;

        if (!fault)
            continue;
        json_write(&text, constraint);
        return refuse(&subject->task->problem, INVALID_SPEC,
                      "/spec breaks the constraint %.800s: %s", text.ptr, fault);
    }
    return 0;
}

bool constraints_need_pins(const struct v1_form *form)
{
    json_t *constraint;
    size_t i;

    json_array_foreach(v1_form_member(form, "constraints"), i, constraint)
        if (rule_of(constraint)->needs == NEEDS_PINS)
            return true;
    return false;
}

void claims_take(struct txn *txn, const char *uid, struct str state)
{
    json_auto_t *parsed = state.ptr ? json_from_store(txn, state) : NULL;
    json_t *claim;
    size_t i;

    json_array_foreach(json_object_get(parsed, "claims"), i, claim)
        store_add_claim(txn, CLAIM_KIND, json_string_value(claim), uid);
}
