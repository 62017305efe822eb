/* Choosing the miss that helps most, and putting it into words. Only the schema is ever quoted. */
#include "base/schema_node.h"
#include "base/suggest.h"

#include <sys/param.h>

static size_t reasons_kept(const struct miss *miss)
{
    return MIN(miss->count, COUNT(miss->reasons));
}

static bool names_values(enum rule rule)
{
    return rule == RULE_TYPE || rule == RULE_CONST || rule == RULE_ENUM;
}

/* How likely it is that the branch which missed is the one that the user meant. */
static size_t nearness(const struct miss *miss, size_t depth)
{
    const struct reason *reason = &miss->reasons[0];
    size_t below = miss->depth - depth;

    if (below == 0 && reason->rule == RULE_NOTHING)
        return 0;
    if (below == 0 && names_values(reason->rule))
        return 1;
    if (below == 1 && names_values(reason->rule) && node_only_value(reason->node))
        return 2;
    if (below == 1 && reason->rule == RULE_UNKNOWN_FIELD)
        return 3;
    return 4 + below;
}

static bool same_place(const struct miss *a, const struct miss *b, size_t depth)
{
    for (size_t i = depth; i < a->depth && i < b->depth; i++) {
        struct step x = a->path[i], y = b->path[i];

        if (x.len != y.len || (x.ptr && y.ptr && memcmp(x.ptr, y.ptr, x.len) != 0))
            return false;
    }
    return a->depth == b->depth && a->value == b->value;
}

void miss_keep_nearer(struct miss *best, const struct miss *other, size_t depth)
{
    if (best->count == 0 || nearness(other, depth) > nearness(best, depth)) {
        memcpy(best, other, offsetof(struct miss, path) + other->depth * sizeof(struct step));
    } else if (nearness(other, depth) == nearness(best, depth) && same_place(best, other, depth)) {
        for (size_t i = 0; i < reasons_kept(other) && best->count + i < COUNT(best->reasons); i++)
            best->reasons[best->count + i] = other->reasons[i];
        best->count += other->count;
    }
}

/* A list of words is the keys of an object, which keeps their order and drops repeats. */
static void list_add(json_t *list, struct str word)
{
    json_object_setn_new_nocheck(list, word.ptr, word.len, json_null());
}

static void list_add_value(json_t *list, const json_t *value)
{
    AUTO_BUF text = {0};

    json_write(&text, value);
    list_add(list, buf_str(&text));
}

static void put_list(struct buf *out, json_t *list, const char *last_joint)
{
    size_t written = 0;
    const char *word;
    json_t *unused;

    json_object_foreach(list, word, unused) {
        if (written++ > 0)
            buf_puts(out, written == json_object_size(list) ? last_joint : ", ");
        buf_puts(out, word);
    }
}

static void put_suggestion(struct buf *out, struct str typed, json_t *names)
{
    struct suggestion near = {.typed = typed};
    const char *name;
    json_t *unused;

    json_object_foreach(names, name, unused)
        suggestion_offer(&near, name);
    if (near.best)
        buf_printf(out, " (did you mean %s?)", near.best);
}

static void list_accepted(json_t *list, const struct reason *reason)
{
    static const char *const types[TYPE_COUNT] = {"an object",  "an array",  "a string", "a number",
                                                  "an integer", "a boolean", "null"};
    const struct node *node = reason->node;

    if (reason->rule == RULE_CONST)
        list_add_value(list, node->constant);
    for (size_t i = 0; reason->rule == RULE_ENUM && i < json_array_size(node->choices); i++)
        list_add_value(list, json_array_get(node->choices, i));
    for (unsigned type = 0; reason->rule == RULE_TYPE && type < TYPE_COUNT; type++)
        if (node->types & TYPE_BIT(type))
            list_add(list, str_of(types[type]));
}

/* For reasons that each name types or values. */
static void put_accepted(struct buf *out, const struct reason *reasons, size_t count, bool more,
                         const json_t *value)
{
    json_auto_t *list = json_object();
    bool only_types = true;

    for (size_t i = 0; i < count; i++) {
        list_accepted(list, &reasons[i]);
        only_types &= reasons[i].rule == RULE_TYPE;
    }
    if (more)
        list_add(list, STR("another value that the schema lists"));
    buf_puts(out, json_object_size(list) ? "must be " : "is not allowed");
    put_list(out, list, " or ");
    if (!only_types || !value)
        return;
    bool fraction = json_is_number(value) && json_object_get(list, "an integer");
    buf_printf(out, ", not %s", fraction ? "a fraction" : json_type_name(value));
}

static void put_span(struct buf *out, const char *start, struct span span, const char *unit)
{
    int64_t last = span.max == INT64_MAX ? span.min : span.max;

    buf_puts(out, start);
    if (span.min == span.max)
        buf_puts(out, "exactly ");
    else if (span.max == INT64_MAX)
        buf_puts(out, "at least ");
    else if (span.min == 0)
        buf_puts(out, "at most ");
    else
        buf_printf(out, "%lld to ", (long long)span.min);
    buf_printf(out, "%lld %s%s", (long long)last, unit, last == 1 ? "" : "s");
}

static void put_range(struct buf *out, const struct node *node)
{
    static const char *const words[] = {"at least", "greater than", "at most", "less than"};
    const json_t *bounds[] = {node->minimum, node->above, node->maximum, node->below};
    const char *joint = "must be";

    for (size_t i = 0; i < COUNT(bounds); i++) {
        if (!bounds[i])
            continue;
        buf_printf(out, "%s %s ", joint, words[i]);
        json_write(out, bounds[i]);
        joint = " and";
    }
}

/* Those of `node`, and if `deep` those of the subschemas that apply to the same object too. */
static void list_fields(json_t *names, json_t *patterns, const struct node *node, bool deep)
{
    CLEANUP(edges_free) struct edges nodes = {0};

    edges_include(&nodes, (struct node *)node);
    for (size_t i = 0; i < nodes.count; i++) {
        const struct node *next = nodes.at[i].node;
        struct str name;
        json_t *source;

        json_object_keylen_foreach((json_t *)next->declared, name.ptr, name.len, source)
            if (!json_is_false(source))
                list_add(names, name);
        for (EACH_EDGE(edge, next->pattern_properties))
            list_add(patterns, edge->name);
        for (EACH_EDGE(edge, next->in_place))
            if (deep && edge->node != next->negated)
                edges_include(&nodes, edge->node);
    }
}

static void put_unknown_field(struct buf *out, const struct reason *reason, struct str key)
{
    json_auto_t *names = json_object(), *patterns = json_object();

    list_fields(names, patterns, reason->node, reason->rule == RULE_UNEVALUATED_FIELD);
    if (json_object_getn(names, key.ptr, key.len)) {
        buf_puts(out, "belongs to an alternative that this object does not match");
        return;
    }
    buf_puts(out, "is not a known field");
    put_suggestion(out, key, names);
    if (json_object_size(names))
        buf_puts(out, json_object_size(names) == 1 ? "; the only field is " : "; the fields are ");
    else if (!json_object_size(patterns))
        buf_puts(out, "; the object must be empty");
    put_list(out, names, ", ");
    if (json_object_size(patterns))
        buf_puts(out,
                 json_object_size(names) ? ", and any name that matches " : "; names must match ");
    put_list(out, patterns, " or ");
}

static void put_not(struct buf *out, const struct node *negated)
{
    const struct reason values = {negated->constant ? RULE_CONST : RULE_ENUM, .node = negated};
    json_auto_t *list = json_object();
    size_t keywords = json_object_size(negated->source);

    if (keywords == 1 && (negated->constant || negated->choices)) {
        list_accepted(list, &values);
        buf_puts(out, "must not be ");
        put_list(out, list, " or ");
    } else if (keywords == 1 && json_array_size(negated->required) > 0) {
        for (size_t i = 0; i < json_array_size(negated->required); i++)
            list_add(list, json_str(json_array_get(negated->required, i)));
        buf_puts(out, json_object_size(list) == 1 ? "must not have the field "
                                                  : "must not have all of the fields ");
        put_list(out, list, " and ");
    } else {
        buf_puts(out, "must not match the schema ");
        json_write(out, negated->source);
    }
}

static struct str last_key(const struct miss *miss)
{
    return (struct str){miss->path[miss->depth - 1].ptr, miss->path[miss->depth - 1].len};
}

static void put_reason(struct buf *out, const struct miss *miss, const struct reason *reason)
{
    const struct node *node = reason->node;

    switch (reason->rule) {
    case RULE_ABSENT:
        buf_puts(out, "is required");
        break;
    case RULE_NOTHING:
        buf_puts(out, "is not allowed");
        break;
    case RULE_TYPE:
    case RULE_CONST:
    case RULE_ENUM:
        put_accepted(out, reason, 1, false, miss->value);
        break;
    case RULE_RANGE:
        put_range(out, node);
        break;
    case RULE_MULTIPLE:
        buf_puts(out, "must be a multiple of ");
        json_write(out, node->multiple_of);
        break;
    case RULE_LENGTH:
        put_span(out, "must be a string of ", node->length, "character");
        break;
    case RULE_PATTERN:
        buf_printf(out, "must match the pattern %s",
                   json_string_value(json_object_get(node->source, "pattern")));
        break;
    case RULE_URI:
        buf_puts(out, "must be an absolute URI in ASCII, such as https://example.com/path");
        break;
    case RULE_ITEM_COUNT:
        put_span(out, "must be an array of ", node->item_count, "item");
        break;
    case RULE_UNIQUE:
        buf_printf(out, "must not repeat an item, but items %zu and %zu are equal", reason->first,
                   reason->second);
        break;
    case RULE_CONTAINS:
        put_span(out, "must have ", node->contains_count, "item");
        buf_puts(out, " matching the schema ");
        json_write(out, node->contains->source);
        break;
    case RULE_FIELD_COUNT:
        put_span(out, "must be an object of ", node->field_count, "field");
        break;
    case RULE_UNKNOWN_FIELD:
    case RULE_UNEVALUATED_FIELD:
        put_unknown_field(out, reason, last_key(miss));
        break;
    case RULE_REQUIRED:
        buf_printf(out, "must have the field %s", json_string_value(reason->missing));
        break;
    case RULE_NOT:
        put_not(out, node->negated);
        break;
    case RULE_AMBIGUOUS:
        buf_puts(out, "must match only one alternative, but matches both ");
        json_write(out, node->one_of.at[reason->first].node->source);
        buf_puts(out, " and ");
        json_write(out, node->one_of.at[reason->second].node->source);
        break;
    case RULE_LIMIT:
        buf_puts(out, "takes more work to check against the schema than the limit allows");
        break;
    }
}

static void put_reasons(struct buf *out, const struct miss *miss)
{
    size_t kept = reasons_kept(miss), naming = 0;
    json_auto_t *list = json_object();

    for (size_t i = 0; i < kept; i++)
        naming += names_values(miss->reasons[i].rule);
    if (naming == kept) {
        put_accepted(out, miss->reasons, kept, miss->count > kept, miss->value);
        return;
    }
    for (size_t i = 0; i < kept; i++) {
        AUTO_BUF words = {0};

        put_reason(&words, miss, &miss->reasons[i]);
        list_add(list, buf_str(&words));
        if (miss->reasons[i].rule == RULE_UNKNOWN_FIELD)
            break;
    }
    put_list(out, list, ", or ");
}

/* The name of the field that every branch lacks, if they agree on one. */
static const json_t *missing_field(const struct miss *miss)
{
    for (size_t i = 0; i < reasons_kept(miss); i++)
        if (miss->reasons[i].rule != RULE_REQUIRED ||
            !json_same(miss->reasons[i].missing, miss->reasons[0].missing))
            return NULL;
    return miss->reasons[0].missing;
}

/* What doesn't fit is cut between two characters, and marked. */
static void copy_fitted(char *out, size_t size, struct str text)
{
    const char *mark = text.len < size ? "" : "...";

    if (*mark)
        text.len = utf8_valid_length((struct str){text.ptr, size - sizeof "..."});
    memcpy(mempcpy(out, text.ptr, text.len), mark, strlen(mark) + 1);
}

void miss_explain(const struct miss *miss, struct violation *violation)
{
    const json_t *missing = missing_field(miss);
    AUTO_BUF pointer = {0};
    AUTO_BUF message = {0};

    for (const struct step *step = miss->path; step < miss->path + miss->depth; step++) {
        if (step->ptr)
            json_pointer_add(&pointer, (struct str){step->ptr, step->len});
        else
            buf_printf(&pointer, "/%zu", step->len);
    }
    if (missing) {
        json_pointer_add(&pointer, json_str(missing));
        buf_puts(&message, "is required");
        if (miss->reasons[0].needed_by)
            buf_printf(&message, " when %s is given", miss->reasons[0].needed_by);
    } else {
        buf_puts(&message, miss->value ? "" : "has a name that ");
        put_reasons(&message, miss);
    }
    violation->gave_up = miss->reasons[0].rule == RULE_LIMIT;
    copy_fitted(violation->pointer, sizeof violation->pointer, buf_str(&pointer));
    copy_fitted(violation->message, sizeof violation->message, buf_str(&message));
}
