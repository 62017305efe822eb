#include "package/closure.h"

#include "base/uri.h"
#include "package/dialect.h"

#include <sys/param.h>

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 4096,
    MAX_WORK = 16384
};

/* Which objects a node lets in: any, only known members, or none. */
enum grade {
    OPEN,
    CLOSED,
    NONE
};

/* What a keyword's subschemas are applied to. */
enum reach {
    NOTHING,
    SAME_VALUE,
    SAME_IF_NAMED,
    NAMED_CHILD,
    EACH_MEMBER,
    EACH_KEY,
    EACH_ELEMENT
};

static const struct applicator {
    const char *keyword;
    enum reach reach;
    enum {
        ONE,
        LIST,
        MAP
    } holds;
} applicators[] = {
    {"$defs", NOTHING, MAP},
    {"definitions", NOTHING, MAP},
    {"properties", NAMED_CHILD, MAP},
    {"prefixItems", NAMED_CHILD, LIST},
    {"dependentSchemas", SAME_IF_NAMED, MAP},
    {"additionalProperties", EACH_MEMBER, ONE},
    {"unevaluatedProperties", EACH_MEMBER, ONE},
    {"propertyNames", EACH_KEY, ONE},
    {"items", EACH_ELEMENT, ONE},
    {"contains", EACH_ELEMENT, ONE},
    {"unevaluatedItems", EACH_ELEMENT, ONE},
    {"not", SAME_VALUE, ONE},
    {"if", SAME_VALUE, ONE},
    {"then", SAME_VALUE, ONE},
    {"else", SAME_VALUE, ONE},
    {"allOf", SAME_VALUE, LIST},
    {"anyOf", SAME_VALUE, LIST},
    {"oneOf", SAME_VALUE, LIST},
};

static const char banned[] =
    "patternProperties dependencies contentEncoding contentMediaType contentSchema $id $anchor "
    "$dynamicAnchor $dynamicRef $recursiveAnchor $recursiveRef $vocabulary";
static const char about_objects[] =
    "properties required additionalProperties unevaluatedProperties propertyNames "
    "dependentRequired dependentSchemas minProperties maxProperties";

struct verdict {
    int grade, height, work;
};

struct proof {
    const json_t *root;
    json_t *nodes;    /* by pointer, each node that was entered */
    json_t *verdicts; /* by pointer, [grade, height, work] of each that was finished */
    size_t steps;
    struct error *error;
};

static int refuse(struct proof *p, const char *at, const char *cause)
{
    return error_set(p->error, "%.700s %s", *at ? at : "the schema", cause);
}

static size_t count_inside(const json_t *value)
{
    size_t count = 0, i;
    const char *key;
    json_t *child;

    json_object_foreach((json_t *)value, key, child)
        count += 1 + count_inside(child);
    json_array_foreach(value, i, child)
        count += 1 + count_inside(child);
    return count;
}

static bool lists_no_object(const json_t *choices)
{
    for (size_t i = 0; i < json_array_size(choices); i++)
        if (json_is_object(json_array_get(choices, i)))
            return false;
    return choices != NULL;
}

/* The grade that a node's own keywords earn it, or -1. */
static int own_grade(struct proof *p, const json_t *node, const char *at)
{
    const json_t *type = json_object_get(node, "type"), *constant = json_object_get(node, "const");
    const json_t *choices = json_object_get(node, "enum");
    const char *key;
    json_t *value;

    if (!json_is_object(node))
        return json_is_false(node) ? NONE : refuse(p, at, "must be false or a closed schema");
    json_object_foreach((json_t *)node, key, value) {
        if (word_among(str_of(key), banned))
            return error_set(p->error, "%.700s/%s is not allowed in a package", at, key);
        if (!type && word_among(str_of(key), about_objects))
            return error_set(p->error, "%.700s/%s needs \"type\": \"object\" beside it", at, key);
        if (streq(key, "$schema") &&
            !member_is(node, key, "https://json-schema.org/draft/2020-12/schema"))
            return refuse(p, at,
                          "must have https://json-schema.org/draft/2020-12/schema as $schema");
    }
    if (choices && json_array_size(choices) == 0)
        return refuse(p, at, "must list at least one value in enum");
    if (json_names(type, "array") && !json_object_get(node, "items"))
        return refuse(p, at, "allows an array, so it needs items");
    if (json_is_object(constant)) {
        p->steps += count_inside(constant);
        return json_object_size(node) == 1
                   ? CLOSED
                   : refuse(p, at, "may have no keyword beside an object const");
    }
    bool objects = json_names(type, "object");
    if (objects && !json_is_false(json_object_get(node, "additionalProperties")) &&
        shape_check("typedMap", node, NULL) < 0)
        return refuse(
            p, at, "is an open object; set additionalProperties to false, or make it a typed map");
    if (constant || lists_no_object(choices))
        return NONE;
    return objects ? CLOSED : type ? NONE : OPEN;
}

static const json_t *resolve(struct buf *pointer, const json_t *root, const json_t *ref)
{
    struct str text = json_str(ref);

    if (!text.len || *text.ptr != '#' ||
        !uri_decode(pointer, (struct str){text.ptr + 1, text.len - 1}) ||
        strlen(buf_str(pointer).ptr) != pointer->len)
        return NULL;
    return json_pointer_get(root, buf_str(pointer).ptr);
}

static int prove(struct proof *p, struct verdict *out, const json_t *node, const char *at,
                 int depth);

/* Proves a subschema and adds it to its parent's verdict. Returns its grade, or -1. */
static int prove_edge(struct proof *p, struct verdict *parent, const json_t *node,
                      const struct buf *at, int depth, bool applied)
{
    struct verdict child = {0};

    if (at->len > CLOSURE_MAX_POINTER)
        return refuse(p, at->ptr, "has a pointer longer than the limit of 4096 bytes");
    if (prove(p, &child, node, buf_str(at).ptr, depth + 1) < 0)
        return -1;
    parent->height = MAX(parent->height, child.height + 1);
    if (applied)
        parent->work = MIN(parent->work + child.work, MAX_WORK + 1);
    return child.grade;
}

/* A value of the wrong type is left for schema_compile() to refuse. */
static int prove_keyword(struct proof *p, struct verdict *out, const struct applicator *a,
                         json_t *value, const char *parent, int depth)
{
    AUTO_BUF at = {0};
    int lowest = NONE, highest = OPEN;
    const char *key;
    json_t *child;
    size_t i;

    buf_printf(&at, "%s/%s", parent, a->keyword);
    size_t len = at.len;
    if (a->holds == ONE)
        return prove_edge(p, out, value, &at, depth, true);
    json_object_foreach(value, key, child) {
        buf_truncate(&at, len);
        json_pointer_add(&at, str_of(key));
        if (prove_edge(p, out, child, &at, depth, a->reach != NOTHING) < 0)
            return -1;
    }
    json_array_foreach(value, i, child) {
        buf_truncate(&at, len);
        buf_printf(&at, "/%zu", i);
        int grade = prove_edge(p, out, child, &at, depth, true);
        if (grade < 0)
            return -1;
        lowest = MIN(lowest, grade);
        highest = MAX(highest, grade);
    }
    if (a->reach == SAME_VALUE)
        out->grade = MAX(out->grade, streq(a->keyword, "allOf") ? highest : lowest);
    return 0;
}

static int prove_new(struct proof *p, struct verdict *out, const json_t *node, const char *at,
                     int depth)
{
    const json_t *ref = json_object_get(node, "$ref");

    *out = (struct verdict){.grade = own_grade(p, node, at), .work = 1};
    if (out->grade < 0)
        return -1;
    if ((p->steps += ref ? 2 : 1) > MAX_STEPS)
        return refuse(p, "", "takes more than the limit of 4096 steps to prove closed");
    for (const struct applicator *a = applicators; a < applicators + COUNT(applicators); a++) {
        json_t *value = json_object_get(node, a->keyword);

        if (value && prove_keyword(p, out, a, value, at, depth) < 0)
            return -1;
    }
    if (ref) {
        AUTO_BUF pointer = {0};
        const json_t *target = resolve(&pointer, p->root, ref);
        int grade = target ? prove_edge(p, out, target, &pointer, depth, true)
                           : refuse(p, at, "has a $ref that does not resolve inside this schema");

        if (grade < 0)
            return -1;
        out->grade = MAX(out->grade, grade);
    }
    return out->grade == OPEN ? refuse(p, at, "lets in any object; give it a type") : 0;
}

static int prove(struct proof *p, struct verdict *out, const json_t *node, const char *at,
                 int depth)
{
    bool known = json_unpack(json_object_get(p->verdicts, at), "[iii]", &out->grade, &out->height,
                             &out->work) == 0;

    if (depth + out->height > MAX_DEPTH)
        return refuse(p, at, "goes deeper than the limit of 64 subschemas");
    if (known)
        return 0;
    if (json_object_get(p->nodes, at))
        return refuse(p, at, "is in a cycle of $ref");
    json_object_set(p->nodes, at, (json_t *)node);
    if (prove_new(p, out, node, at, depth) < 0)
        return -1;
    return json_object_set_new(p->verdicts, at,
                               json_pack("[iii]", out->grade, out->height, out->work));
}

struct schema *closure_compile(const json_t *source, json_t *nodes, struct error *error)
{
    json_auto_t *entered = json_object(), *verdicts = json_object();
    struct proof p = {.root = source, .nodes = entered, .verdicts = verdicts, .error = error};
    struct verdict verdict = {0};
    const char *at;
    json_t *node;

    if (prove(&p, &verdict, source, "", 0) < 0)
        return NULL;
    if (verdict.work > MAX_WORK) {
        refuse(&p, "", "takes more than the limit of 16384 steps to apply");
        return NULL;
    }
    json_auto_t *copy = json_deep_copy(source);
    json_object_foreach(entered, at, node) {
        if (dialect_translate(json_pointer_get(copy, at), error) < 0) {
            error_prefix(error, "%.700s", *at ? at : "the schema");
            return NULL;
        }
    }
    json_object_update(nodes, entered);
    return schema_compile(copy, error);
}

struct tally {
    const json_t *root;
    int left;
};

static bool spend(struct tally *t, const json_t *node, const json_t *value);

static bool spend_on_keyword(struct tally *t, const struct applicator *a, const json_t *held,
                             const json_t *value)
{
    const char *key;
    json_t *child;
    size_t i;

    if (a->reach == SAME_VALUE) {
        json_array_foreach(held, i, child)
            if (!spend(t, child, value))
                return false;
        return a->holds == LIST || spend(t, held, value);
    }
    if (a->reach == EACH_ELEMENT || a->holds == LIST) {
        for (i = 0; i < json_array_size(value) && (a->holds == ONE || i < json_array_size(held));
             i++)
            if (!spend(t, a->holds == ONE ? held : json_array_get(held, i),
                       json_array_get(value, i)))
                return false;
        return true;
    }
    /* Names that the other side lacks cost no step, so the shorter list is the one to walk. */
    const json_t *names =
        a->holds == MAP && json_object_size(held) < json_object_size(value) ? held : value;
    json_object_foreach((json_t *)names, key, child) {
        const json_t *node = a->holds == ONE ? held : json_object_get(held, key);

        if (node && (child = json_object_get(value, key)) &&
            !spend(t, node,
                   a->reach == SAME_IF_NAMED ? value
                   : a->reach == EACH_KEY    ? NULL
                                             : child))
            return false;
    }
    return true;
}

static bool spend(struct tally *t, const json_t *node, const json_t *value)
{
    AUTO_BUF pointer = {0};
    const json_t *target = resolve(&pointer, t->root, json_object_get(node, "$ref"));

    if (--t->left < 0)
        return false;
    for (const struct applicator *a = applicators; a < applicators + COUNT(applicators); a++) {
        const json_t *held = json_object_get(node, a->keyword);

        if (held && a->reach != NOTHING && !spend_on_keyword(t, a, held, value))
            return false;
    }
    return !target || spend(t, target, value);
}

int closure_check_work(const json_t *source, const json_t *value, struct error *error)
{
    if (!spend(&(struct tally){source, MAX_WORK}, source, value))
        return error_set(error, "it takes more than the limit of %d steps to validate", MAX_WORK);
    return 0;
}
