/*
 * Random schemas are edited at random. If `form diff` calls an edit compatible, no document may be
 * valid before and invalid after it, or have other defaults; if none, the reverse holds too.
 * Names and numbers come from small pools, so that schemas and documents keep meeting.
 * Arguments: the number of pairs, and a seed.
 */
#include "base/schema_node.h"
#include "cli/form/contract.h"
#include "json_check.h"

#define PICK(array) (array)[below(COUNT(array))]

static uint64_t seed = 0x7a6b0f02d1ffULL;
static long pair_count = 2500;

static const char *const names[] = {"a", "b", "c", "ab"};
static const char *const patterns[] = {"^a", "b$", "^.$"};
static const char *const types[] = {"object",  "array",   "string", "number",
                                    "integer", "boolean", "null"};

static size_t below(size_t count)
{
    return random_next(&seed) % count;
}

static json_t *any_value(int depth)
{
    static const char *const texts[] = {"", "a", "b", "ab", "abc", "a:b"};
    static const double numbers[] = {-1, 0, 0.5, 1, 1.5, 2, 3, 4, 6};
    size_t kind = below(depth > 0 ? 9 : 5);

    if (kind == 0)
        return below(3) ? json_boolean(below(2)) : json_null();
    if (kind < 5)
        return kind < 3 ? json_string(PICK(texts)) : json_real(PICK(numbers));

    json_t *value = kind < 7 ? json_array() : json_object();
    for (size_t left = below(4); left > 0; left--)
        kind < 7 ? json_array_append_new(value, any_value(depth - 1))
                 : json_object_set_new(value, below(8) ? PICK(names) : "zz", any_value(depth - 1));
    return value;
}

static json_t *some_of(const char *const *words, size_t count)
{
    json_t *list = json_array();

    for (size_t i = below(count); i < count; i += 1 + below(count))
        json_array_append_new(list, json_string(words[i]));
    return list;
}

/* Each keyword of the profile, by what it takes. Those that everyday schemas have come twice. */
static const char *const keywords[] = {
    "ttype",
    "ttype",
    "vconst",
    "eenum",
    "vdefault",
    "vdefault",
    "nminimum",
    "nmaximum",
    "nexclusiveMinimum",
    "nexclusiveMaximum",
    "dmultipleOf",
    "cminLength",
    "cmaxLength",
    "ppattern",
    "fformat",
    "cminItems",
    "cmaxItems",
    "buniqueItems",
    "lprefixItems",
    "sitems",
    "scontains",
    "cminContains",
    "cmaxContains",
    "sunevaluatedItems",
    "cminProperties",
    "cmaxProperties",
    "rrequired",
    "rrequired",
    "RdependentRequired",
    "mproperties",
    "mproperties",
    "mproperties",
    "PpatternProperties",
    "sadditionalProperties",
    "spropertyNames",
    "sunevaluatedProperties",
    "mdependentSchemas",
    "lallOf",
    "lanyOf",
    "loneOf",
    "snot",
    "sif",
    "sthen",
    "selse",
    "$$ref",
    "$$ref",
    "ptitle",
};

/* Each pair draws on a few keywords only, so that those meet in every way. */
static const char *in_play[12];

static void choose_keywords(void)
{
    size_t count = 4 + below(COUNT(in_play) - 3);

    for (size_t i = 0; i < COUNT(in_play); i++)
        in_play[i] = i < count ? PICK(keywords) : in_play[i - count];
}

static json_t *any_schema(int depth);

static json_t *argument(char kind, int depth)
{
    static const char *const refs[] = {"#", "#/$defs/a", "#/$defs/b"};
    json_t *value;

    switch (kind) {
    case 't':
        return some_of(types, COUNT(types));
    case 'v':
        return any_value(1);
    case 'n':
        return json_real((double)below(7) / 2 - 1);
    case 'd':
        return json_real((double)(1 + below(4)) / 2);
    case 'c':
        return json_integer((json_int_t)below(4));
    case 'p':
        return json_string(PICK(patterns));
    case 'f':
        return json_string("uri");
    case 'b':
        return json_boolean(below(2));
    case 'r':
        return some_of(names, COUNT(names));
    case '$':
        return json_string(PICK(refs));
    case 's':
        return below(4) ? any_schema(depth - 1) : json_false();
    default:
        value = kind == 'e' || kind == 'l' ? json_array() : json_object();
    }
    for (size_t left = 1 + below(3); left > 0; left--) {
        json_t *item = argument("vrs"[kind == 'e' ? 0 : kind == 'R' ? 1 : 2], depth);

        json_is_array(value)
            ? json_array_append_new(value, item)
            : json_object_set_new(value, kind == 'P' ? PICK(patterns) : PICK(names), item);
    }
    return value;
}

static void set_keyword(json_t *schema, const char *keyword, int depth)
{
    static const char *const companions[][2] = {{"sif", "sthen"},
                                                {"sthen", "selse"},
                                                {"cmaxContains", "scontains"},
                                                {"sunevaluatedItems", "lanyOf"},
                                                {"sunevaluatedProperties", "loneOf"},
                                                {"mproperties", "sadditionalProperties"}};

    if (depth <= 0 && strchr("slmP", *keyword))
        return;
    json_object_set_new(schema, keyword + 1, argument(*keyword, depth));
    for (size_t i = 0; i < COUNT(companions); i++)
        if (streq(keyword, companions[i][0]) && below(3) &&
            !json_object_get(schema, companions[i][1] + 1))
            set_keyword(schema, companions[i][1], depth);
}

static json_t *any_schema(int depth)
{
    json_t *schema = json_object();

    for (size_t left = 1 + below(3); left > 0; left--)
        set_keyword(schema, PICK(in_play), depth);
    return schema;
}

/* Adds, drops or redraws one keyword of any subschema, or one part of its argument. */
static void edit(json_t *source, const struct schema *compiled)
{
    const struct node *node = compiled->nodes.at[below(2) ? below(compiled->nodes.count) : 0].node;
    json_t *schema = json_pointer_get(source, node->location);
    const char *keyword = PICK(in_play);

    for (int tries = below(4) ? 60 : 0; tries > 0 && !json_object_get(schema, keyword + 1); tries--)
        keyword = PICK(in_play);

    json_t *old = json_object_get(schema, keyword + 1);
    json_auto_t *fresh = argument(*keyword, 2);
    size_t how = below(4);

    if (how == 0)
        json_object_del(schema, keyword + 1);
    else if (how == 1 && json_array_size(old))
        json_array_remove(old, below(json_array_size(old)));
    else if (how == 1 && json_object_size(old))
        json_object_del(old, json_object_iter_key(json_object_iter(old)));
    else if (how == 3 || (json_array_extend(old, fresh) < 0 && json_object_update(old, fresh) < 0))
        json_object_set(schema, keyword + 1, fresh);
}

static const struct node *any_of(struct edges edges)
{
    return edges.count ? edges.at[below(edges.count)].node : NULL;
}

/* A value made to pass, or only just to fail, what the node says. */
static json_t *aimed_value(const struct node *node, int depth)
{
    if (!node || depth == 0 || below(10) == 0)
        return any_value(depth > 1 ? 2 : 0);
    if (node->constant || json_array_size(node->choices))
        return json_deep_copy(
            node->constant ? node->constant
                           : json_array_get(node->choices, below(json_array_size(node->choices))));

    json_t *value = node->in_place.count && below(3) ? aimed_value(any_of(node->in_place), depth)
                                                     : any_value(1);
    if (below(2) &&
        (node->declared || node->required || node->additional || node->items || node->contains) &&
        !json_is_object(value)) {
        json_decref(value);
        value = node->items || node->contains ? json_array() : json_object();
    }
    for (size_t i = 0; json_is_object(value) && i < COUNT(names); i++) {
        const struct node *field = below(2) ? any_of(node->pattern_properties) : node->additional;

        for (EACH_EDGE(edge, node->properties))
            field = streq(edge->name.ptr, names[i]) ? edge->node : field;
        if (json_names(node->required, names[i]) || (field && field->types && below(2)))
            json_object_set_new(value, names[i], aimed_value(field, depth - 1));
    }
    for (size_t left = json_is_array(value) ? below(3) : 0; left > 0; left--)
        json_array_append_new(value, aimed_value(node->contains && below(2)
                                                     ? node->contains
                                                     : node_of_item(node, json_array_size(value)),
                                                 depth - 1));
    return value;
}

/* Whether `after` has all that `before` has. It may have more: the default of a new field. */
static bool keeps(const json_t *before, const json_t *after)
{
    bool kept = json_is_object(before) || json_is_array(before) || json_same(before, after);
    const char *key;
    json_t *child;
    size_t i;

    json_object_foreach((json_t *)before, key, child)
        kept = kept && keeps(child, json_object_get(after, key));
    json_array_foreach(before, i, child)
        kept = kept && keeps(child, json_array_get(after, i));
    return kept && after;
}

static void refuse(const char *what, const struct schema *old, const struct schema *new,
                   const json_t *document)
{
    json_auto_t *all =
        json_pack("{sO sO sO}", "old", old->source, "new", new->source, "document", document);
    AUTO_BUF text = {0};

    json_write(&text, all);
    fprintf(stderr, "%s\n", text.ptr);
    fail_msg("%s", what);
}

struct tally {
    long verdicts[CHANGE_COUNT];
    long widened, narrowed; /* pairs for which a document shows it */
};

static void try_documents(struct tally *tally, const struct schema *old, const struct schema *new,
                          enum change change)
{
    bool widened = false, narrowed = false;
    struct violation violation;

    for (int i = 0; i < 60 && !narrowed; i++) {
        json_auto_t *document = aimed_value((i % 2 ? old : new)->nodes.at[0].node, 4);
        bool before = schema_validate(old, document, &violation);
        bool after = schema_validate(new, document, &violation);

        widened |= after && !before;
        narrowed |= before && !after;
        if (change != CHANGE_BREAKING && (narrowed || (widened && change == CHANGE_NONE)))
            refuse(change_names[change], old, new, document);
        if (change == CHANGE_BREAKING || !before)
            continue;

        json_auto_t *meant = schema_with_defaults(old, document);
        json_auto_t *means = schema_with_defaults(new, document);
        if (!keeps(meant, means))
            refuse("a default has changed", old, new, document);
    }
    tally->verdicts[change]++;
    tally->widened += widened && change == CHANGE_COMPATIBLE;
    tally->narrowed += narrowed;
}

static bool try_pair(struct tally *tally)
{
    json_auto_t *was = any_schema(2 + (int)below(2));
    struct error error;

    json_object_set_new(was, "$defs", json_pack("{so so}", "a", any_schema(2), "b", any_schema(1)));

    CLEANUP(schema_free_pointer) struct schema *old = schema_compile(was, &error);
    json_auto_t *now = json_deep_copy(was);
    for (size_t left = old ? 1 + below(3) / 2 : 0; left > 0; left--)
        edit(now, old);

    CLEANUP(schema_free_pointer) struct schema *new = schema_compile(now, &error);
    if (!old || !new || json_same(was, now))
        return false;

    AUTO_DIFF diff = {.reasons = json_array()};
    compare_schemas(&diff, "", old, new, false);
    try_documents(tally, old, new, diff.change);
    return true;
}

TEST(no_compatible_edit_loses_a_document)
{
    struct tally tally = {0};

    for (long pairs = 0; pairs < pair_count; pairs += try_pair(&tally))
        choose_keywords();
    print_message(
        "%ld none; %ld compatible, %ld shown to be wider; %ld breaking, %ld shown to be\n",
        tally.verdicts[CHANGE_NONE], tally.verdicts[CHANGE_COMPATIBLE], tally.widened,
        tally.verdicts[CHANGE_BREAKING], tally.narrowed);
    /* Or else a diff that refused everything would pass, as would documents that told nothing. */
    assert_true(tally.widened > pair_count / 10);
    assert_true(tally.narrowed > tally.verdicts[CHANGE_BREAKING] / 2);
}

int main(int count, char **args)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(no_compatible_edit_loses_a_document)};

    if (count > 2) {
        pair_count = strtol(args[1], NULL, 10);
        seed += strtoull(args[2], NULL, 10);
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
