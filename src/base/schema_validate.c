/*
 * Deciding whether a value is valid.
 *
 * 1. A function that returns false has set the run's miss. Its path is filled in on the way out.
 * 2. All work is paid for in steps, of which a run has a number in proportion to its value's size.
 * 3. Once a run has given up it stays so, and ends as invalid whatever `not` or `if` made of it.
 * 4. `seen` has a flag for each child of the value, set when a keyword has evaluated that child.
 *    It is NULL unless an unevaluatedItems or unevaluatedProperties is waiting for it.
 */
#include "base/schema_node.h"
#include "base/uri.h"

#include <math.h>

enum {
    STEPS_PER_WEIGHT = 128,
    BYTES_PER_STEP = 8,
    MAX_NESTING = 1024,
};

struct run {
    const json_t *unweighed; /* the whole value, until it has paid for more steps */
    const json_t *unknown;   /* stands for any value; NULL for none */
    int64_t steps;
    size_t depth, nesting;
    bool gave_up;
    struct matcher matcher;
    struct miss *miss;
};

static bool check(struct run *run, const struct node *node, const json_t *value, bool *seen);

static size_t child_count(const json_t *value)
{
    return json_object_size(value) + json_array_size(value);
}

int64_t value_weight(const json_t *value)
{
    int64_t weight = 1 + (int64_t)(json_string_length(value) / BYTES_PER_STEP);
    struct str key;
    json_t *child;
    size_t i;

    json_array_foreach(value, i, child)
        weight += value_weight(child);
    json_object_keylen_foreach((json_t *)value, key.ptr, key.len, child)
        weight += 1 + (int64_t)(key.len / BYTES_PER_STEP) + value_weight(child);
    return weight;
}

static bool fail_for(struct run *run, const json_t *value, struct reason reason)
{
    run->miss->value = value;
    run->miss->depth = run->depth;
    run->miss->count = 1;
    run->miss->reasons[0] = reason;
    return false;
}

static bool fail(struct run *run, const struct node *node, const json_t *value, enum rule rule)
{
    return fail_for(run, value, (struct reason){.rule = rule, .node = node});
}

static bool give_up(struct run *run)
{
    run->gave_up = true;
    return fail(run, NULL, json_null(), RULE_LIMIT);
}

/* Few runs use up the free steps, so the value is weighed only then. */
static bool get_more_steps(struct run *run)
{
    if (!run->unweighed)
        return false;
    run->steps += STEPS_PER_WEIGHT * value_weight(TAKE(run->unweighed));
    return run->steps >= 0;
}

static bool spend(struct run *run, size_t steps)
{
    run->steps -= (int64_t)steps;
    return (!run->gave_up && (run->steps >= 0 || get_more_steps(run))) || give_up(run);
}

/* Sets the miss only if it gives up. */
static bool matches(struct run *run, const struct pattern *pattern, struct str text)
{
    enum match match = pattern_search(pattern, text, &run->matcher, &run->steps);

    if (match == MATCH_UNDECIDED && run->steps < 0 && get_more_steps(run))
        match = pattern_search(pattern, text, &run->matcher, &run->steps);
    return match == MATCH_UNDECIDED ? give_up(run) : match == MATCH_YES;
}

static bool check_child(struct run *run, const struct node *node, const json_t *child,
                        struct step step)
{
    if (run->depth == SCHEMA_MAX_DEPTH)
        return give_up(run);
    run->depth++;
    bool valid = check(run, node, child, NULL);
    run->depth--;
    if (!valid)
        run->miss->path[run->depth] = step;
    return valid;
}

static bool check_item(struct run *run, const struct node *node, const json_t *array, size_t index)
{
    return check_child(run, node, json_array_get(array, index), (struct step){.len = index});
}

static bool check_field(struct run *run, const struct node *node, struct str key,
                        const json_t *member)
{
    return check_child(run, node, member, (struct step){key.ptr, key.len});
}

static bool within(struct span span, size_t count)
{
    return (int64_t)count >= span.min && (int64_t)count <= span.max;
}

static bool has_type(unsigned types, const json_t *value)
{
    static const enum type type_of[] = {
        [JSON_OBJECT] = TYPE_OBJECT,  [JSON_ARRAY] = TYPE_ARRAY, [JSON_STRING] = TYPE_STRING,
        [JSON_INTEGER] = TYPE_NUMBER, [JSON_REAL] = TYPE_NUMBER, [JSON_TRUE] = TYPE_BOOLEAN,
        [JSON_FALSE] = TYPE_BOOLEAN,  [JSON_NULL] = TYPE_NULL,
    };

    return types & TYPE_BIT(type_of[json_typeof(value)]) ||
           (types & TYPE_BIT(TYPE_INTEGER) && json_is_number(value) &&
            json_number_value(value) == floor(json_number_value(value)));
}

static bool is_choice(const struct node *node, const json_t *value)
{
    struct str text = json_str(value);

    if (text.ptr)
        return json_object_getn(node->strings, text.ptr, text.len);
    for (size_t i = 0; i < json_array_size(node->others); i++)
        if (json_same(json_array_get(node->others, i), value))
            return true;
    return false;
}

static bool check_number(struct run *run, const struct node *node, const json_t *value)
{
    double number = json_number_value(value);

    if ((node->minimum && number < json_number_value(node->minimum)) ||
        (node->maximum && number > json_number_value(node->maximum)) ||
        (node->above && number <= json_number_value(node->above)) ||
        (node->below && number >= json_number_value(node->below)))
        return fail(run, node, value, RULE_RANGE);
    if (node->multiple_of && !json_number_is_multiple(number, json_number_value(node->multiple_of)))
        return fail(run, node, value, RULE_MULTIPLE);
    return true;
}

static bool has_length(struct span span, struct str text)
{
    size_t characters = 0;

    /* A character has one to four bytes, which mostly settles it. */
    if (within(span, text.len) && within(span, (text.len + 3) / 4))
        return true;
    for (size_t i = 0; i < text.len; i++)
        characters += (text.ptr[i] & 0xc0) != 0x80;
    return within(span, characters);
}

static bool check_string(struct run *run, const struct node *node, const json_t *value)
{
    struct str text = json_str(value);
    struct uri uri;

    if (!has_length(node->length, text))
        return fail(run, node, value, RULE_LENGTH);
    if (node->is_uri && !uri_parse(&uri, text))
        return fail(run, node, value, RULE_URI);
    if (node->pattern && !matches(run, node->pattern, text))
        return fail(run, node, value, RULE_PATTERN);
    return true;
}

/* Equal values have equal canonical forms, so a hash table finds them. */
static bool check_unique(struct run *run, const struct node *node, const json_t *array)
{
    json_auto_t *indexes = json_object();
    AUTO_BUF form = {.secret = true};

    for (size_t i = 0; i < json_array_size(array); i++) {
        buf_truncate(&form, 0);
        json_write_canonical(&form, json_array_get(array, i));
        if (!spend(run, 1 + form.len / BYTES_PER_STEP))
            return false;
        const json_t *earlier = json_object_getn(indexes, form.ptr, form.len);
        if (earlier)
            return fail_for(run, array,
                            (struct reason){RULE_UNIQUE, node, .second = i,
                                            .first = (size_t)json_integer_value(earlier)});
        json_object_setn_new_nocheck(indexes, form.ptr, form.len, json_integer((json_int_t)i));
    }
    return true;
}

static bool check_contains(struct run *run, const struct node *node, const json_t *array,
                           bool *seen)
{
    size_t found = 0;

    for (size_t i = 0; i < json_array_size(array) && !run->gave_up; i++) {
        if (!check_item(run, node->contains, array, i))
            continue;
        found++;
        if (seen)
            seen[i] = true;
    }
    return within(node->contains_count, found) || fail(run, node, array, RULE_CONTAINS);
}

static bool check_array(struct run *run, const struct node *node, const json_t *array, bool *seen)
{
    size_t count = json_array_size(array);

    if (!within(node->item_count, count))
        return fail(run, node, array, RULE_ITEM_COUNT);
    for (size_t i = 0; i < count; i++) {
        const struct node *item = node_of_item(node, i);

        if (!item)
            break;
        if (!check_item(run, item, array, i))
            return false;
        if (seen)
            seen[i] = true;
    }
    return (!node->contains || check_contains(run, node, array, seen)) &&
           (!node->unique || count < 2 || check_unique(run, node, array));
}

/* A field that `schema` is left to judge, as no other keyword of `node` knows it. */
static bool check_other_field(struct run *run, const struct node *node, const struct node *schema,
                              struct str key, const json_t *member)
{
    if (check_field(run, schema, key, member))
        return true;
    if (!schema->types)
        run->miss->reasons[0] = (struct reason){
            .rule = schema == node->additional ? RULE_UNKNOWN_FIELD : RULE_UNEVALUATED_FIELD,
            .node = node,
        };
    return false;
}

static bool check_name(struct run *run, const struct node *names, struct str key)
{
    json_auto_t *name = json_stringn_nocheck(key.ptr, key.len);

    if (check_field(run, names, key, name))
        return true;
    run->miss->value = NULL;
    return false;
}

/* What goes by the fields that the object has, rather than by those that the schema names. */
static bool check_each_field(struct run *run, const struct node *node, const json_t *object,
                             bool *seen)
{
    size_t index = 0;
    struct str key;
    json_t *member;

    json_object_keylen_foreach((json_t *)object, key.ptr, key.len, member) {
        bool known = json_object_getn(node->declared, key.ptr, key.len);

        if (!spend(run, 1 + key.len / BYTES_PER_STEP) ||
            (node->names && !check_name(run, node->names, key)))
            return false;
        for (EACH_EDGE(edge, node->pattern_properties)) {
            if (!matches(run, edge->pattern, key))
                continue;
            if (!check_field(run, edge->node, key, member))
                return false;
            known = true;
        }
        if (!known && node->additional &&
            !check_other_field(run, node, node->additional, key, member))
            return false;
        if (seen)
            seen[index++] |= known || node->additional;
    }
    return true;
}

static bool check_required(struct run *run, const struct node *node, const json_t *object,
                           const json_t *names, const char *needed_by)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const json_t *name = json_array_get(names, i);

        if (!json_object_getn(object, json_string_value(name), json_string_length(name)))
            return fail_for(
                run, object,
                (struct reason){RULE_REQUIRED, node, .missing = name, .needed_by = needed_by});
    }
    return true;
}

/* Unknown fields come before missing ones: a misspelt field is both, and the first says more. */
static bool check_object(struct run *run, const struct node *node, const json_t *object, bool *seen)
{
    size_t undeclared = json_object_size(object);
    const char *key;
    json_t *names;

    for (EACH_EDGE(edge, node->properties)) {
        const json_t *member = json_object_getn(object, edge->name.ptr, edge->name.len);

        if (member && !check_field(run, edge->node, edge->name, member))
            return false;
        undeclared -= member != NULL;
    }
    if ((seen || node->names || node->pattern_properties.count ||
         (node->additional && undeclared)) &&
        !check_each_field(run, node, object, seen))
        return false;
    if (!check_required(run, node, object, node->required, NULL))
        return false;
    json_object_foreach((json_t *)node->dependent_required, key, names)
        if (json_object_get(object, key) && !check_required(run, node, object, names, key))
            return false;
    return within(node->field_count, json_object_size(object)) ||
           fail(run, node, object, RULE_FIELD_COUNT);
}

/* For a subschema that may fail without harm: what it evaluated counts only if it holds. */
static bool try_branch(struct run *run, const struct node *node, const json_t *value, bool *seen)
{
    size_t count = seen ? child_count(value) : 0;
    AUTO_FREE bool *own = count ? xcalloc(count, sizeof *own) : NULL;

    if (!spend(run, count / BYTES_PER_STEP) || !check(run, node, value, own))
        return false;
    for (size_t i = 0; i < count; i++)
        seen[i] |= own[i];
    return true;
}

/* Not inlined, so that only the calls that need a miss of their own have one on the stack. */
__attribute__((noinline)) static bool check_branches(struct run *run, const struct node *node,
                                                     const struct edges *branches,
                                                     const json_t *value, bool *seen)
{
    size_t chosen = SIZE_MAX;
    struct miss best;

    best.count = 0;
    for (size_t i = 0; i < branches->count; i++) {
        if (!try_branch(run, branches->at[i].node, value, seen)) {
            if (run->gave_up)
                return false;
            if (chosen == SIZE_MAX)
                miss_keep_nearer(&best, run->miss, run->depth);
            continue;
        }
        if (branches == &node->any_of && !seen)
            return true;
        if (branches == &node->one_of && chosen != SIZE_MAX)
            return fail_for(run, value,
                            (struct reason){RULE_AMBIGUOUS, node, .first = chosen, .second = i});
        chosen = i;
    }
    if (chosen == SIZE_MAX)
        *run->miss = best;
    return chosen != SIZE_MAX;
}

static bool check_in_place(struct run *run, const struct node *node, const json_t *value,
                           bool *seen)
{
    for (EACH_EDGE(edge, node->all_of))
        if (!check(run, edge->node, value, seen))
            return false;
    for (EACH_EDGE(edge, node->dependent_schemas))
        if (json_object_get(value, edge->name.ptr) && !check(run, edge->node, value, seen))
            return false;
    if ((node->any_of.count && !check_branches(run, node, &node->any_of, value, seen)) ||
        (node->one_of.count && !check_branches(run, node, &node->one_of, value, seen)))
        return false;
    if (node->negated && check(run, node->negated, value, NULL))
        return fail(run, node, value, RULE_NOT);
    if (!node->condition)
        return true;
    const struct node *next =
        try_branch(run, node->condition, value, seen) ? node->then : node->otherwise;
    return !next || check(run, next, value, seen);
}

static bool check_keywords(struct run *run, const struct node *node, const json_t *value,
                           bool *seen)
{
    if (!node->types)
        return fail(run, node, value, RULE_NOTHING);
    if (node->constant && !json_same(node->constant, value))
        return fail(run, node, value, RULE_CONST);
    if (node->choices && !is_choice(node, value))
        return fail(run, node, value, RULE_ENUM);
    if (!has_type(node->types, value))
        return fail(run, node, value, RULE_TYPE);
    if ((json_is_object(value) && !check_object(run, node, value, seen)) ||
        (json_is_array(value) && !check_array(run, node, value, seen)) ||
        (json_is_string(value) && !check_string(run, node, value)) ||
        (json_is_number(value) && !check_number(run, node, value)))
        return false;
    return !node->in_place.count || check_in_place(run, node, value, seen);
}

/* `rest` sees what this node evaluated and not what its siblings did, so the flags start afresh. */
static bool check_with_rest(struct run *run, const struct node *node, const struct node *rest,
                            const json_t *value, bool *seen)
{
    size_t count = child_count(value), index = 0;
    AUTO_FREE bool *own = xcalloc(count + 1, sizeof *own);
    struct str key;
    json_t *member;

    if (!spend(run, count) || !check_keywords(run, node, value, own))
        return false;
    for (size_t i = 0; i < json_array_size(value); i++)
        if (!own[i] && !check_item(run, rest, value, i))
            return false;
    json_object_keylen_foreach((json_t *)value, key.ptr, key.len, member)
        if (!own[index++] && !check_other_field(run, node, rest, key, member))
            return false;
    if (seen)
        memset(seen, true, count);
    return true;
}

/* For a value with an unknown part: only the keywords that no choice of that part could satisfy. */
static bool check_outline(struct run *run, const struct node *node, const json_t *value)
{
    if (!node->types)
        return fail(run, node, value, RULE_NOTHING);
    if (json_same(value, run->unknown))
        return true;
    if (!has_type(node->types, value))
        return fail(run, node, value, RULE_TYPE);
    if (json_is_object(value) && !check_object(run, node, value, NULL))
        return false;
    for (size_t i = 0; i < json_array_size(value) && node_of_item(node, i); i++)
        if (!check_item(run, node_of_item(node, i), value, i))
            return false;
    for (EACH_EDGE(edge, node->all_of))
        if (!check(run, edge->node, value, NULL))
            return false;
    return true;
}

static bool check(struct run *run, const struct node *node, const json_t *value, bool *seen)
{
    const struct node *rest = json_is_object(value) ? node->unevaluated_properties : NULL;

    if (json_is_array(value))
        rest = node->unevaluated_items;
    if (run->nesting == MAX_NESTING)
        return give_up(run);
    if (!spend(run, (size_t)node->cost + json_string_length(value) / BYTES_PER_STEP))
        return false;
    run->nesting++;
    bool valid = run->unknown && json_holds(value, run->unknown) ? check_outline(run, node, value)
                 : rest ? check_with_rest(run, node, rest, value, seen)
                        : check_keywords(run, node, value, seen);
    run->nesting--;
    return run->gave_up && valid ? give_up(run) : valid;
}

static bool accepts(const struct node *node, const json_t *value, const json_t *unknown,
                    struct miss *miss)
{
    struct run run = {
        .unweighed = value, .unknown = unknown, .steps = SCHEMA_FREE_STEPS, .miss = miss};
    bool valid =
        value ? check(&run, node, value, NULL) : fail(&run, node, json_null(), RULE_ABSENT);

    matcher_free(&run.matcher);
    miss->work = SCHEMA_FREE_STEPS - (run.unweighed ? run.steps : 0);
    if (run.gave_up) {
        miss->count = 1;
        miss->reasons[0].rule = RULE_LIMIT;
    }
    return valid;
}

bool node_accepts(const struct node *node, const json_t *value, struct miss *miss)
{
    return accepts(node, value, NULL, miss);
}

bool schema_validate_known(const struct schema *schema, const json_t *value, const json_t *unknown,
                           struct violation *violation)
{
    struct miss miss;

    if (accepts(schema->nodes.at[0].node, value, unknown, &miss))
        return true;
    miss_explain(&miss, violation);
    return false;
}

bool schema_validate(const struct schema *schema, const json_t *value, struct violation *violation)
{
    return schema_validate_known(schema, value, NULL, violation);
}
