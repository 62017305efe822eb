#include "targets/needles.h"

/* One beginning of a needle. Links are indexes; node 0 is the empty string, and also means none. */
struct node {
    uint32_t child, sibling;
    uint32_t fallback; /* the longest proper ending of this string that is a node too */
    uint32_t length;
    uint32_t match; /* the length of the longest needle that this string ends with */
    char byte;
};

struct span {
    size_t from, to;
};

static struct node *nodes_of(const struct needles *needles)
{
    return (struct node *)needles->nodes.ptr;
}

static uint32_t count_of(const struct needles *needles)
{
    return (uint32_t)(needles->nodes.len / sizeof(struct node));
}

static uint32_t child_of(const struct node *nodes, uint32_t parent, char byte)
{
    uint32_t child = nodes[parent].child;

    while (child && nodes[child].byte != byte)
        child = nodes[child].sibling;
    return child;
}

static uint32_t step(const struct node *nodes, uint32_t at, char byte)
{
    uint32_t next;

    while (!(next = child_of(nodes, at, byte)) && at)
        at = nodes[at].fallback;
    return next;
}

void needles_add(struct needles *needles, struct str needle)
{
    uint32_t at = 0;

    needles->nodes.secret = true;
    if (count_of(needles) == 0 || needle.len < needles->least)
        needles->least = needle.len;
    if (count_of(needles) == 0)
        buf_add(&needles->nodes, &(struct node){0}, sizeof(struct node));
    for (uint32_t i = 0; i < needle.len; i++) {
        struct node *nodes = nodes_of(needles);
        uint32_t next = child_of(nodes, at, needle.ptr[i]);

        if (!next) {
            struct node node = {.sibling = nodes[at].child, .length = i + 1, .byte = needle.ptr[i]};

            next = nodes[at].child = count_of(needles);
            buf_add(&needles->nodes, &node, sizeof node);
        }
        at = next;
    }
    nodes_of(needles)[at].match = (uint32_t)needle.len;
}

void needles_link(struct needles *needles)
{
    struct node *nodes = nodes_of(needles);
    AUTO_FREE uint32_t *queue = xcalloc(count_of(needles), sizeof *queue);

    /* Breadth first, since a fallback is always shorter. */
    for (uint32_t head = 0, tail = 1; head < count_of(needles); head++) {
        uint32_t parent = queue[head];

        for (uint32_t child = nodes[parent].child; child; child = nodes[child].sibling) {
            struct node *node = &nodes[child];

            node->fallback = parent ? step(nodes, nodes[parent].fallback, node->byte) : 0;
            if (!node->match)
                node->match = nodes[node->fallback].match;
            queue[tail++] = child;
        }
    }
}

/* Swallows the spans that it overlaps, so that no byte is visited once for each match. */
static void push_span(struct buf *spans, struct span span)
{
    while (spans->len > 0) {
        struct span last = *(struct span *)(spans->ptr + spans->len - sizeof last);

        if (last.to < span.from)
            break;
        if (last.from < span.from)
            span.from = last.from;
        buf_truncate(spans, spans->len - sizeof last);
    }
    buf_add(spans, &span, sizeof span);
}

bool needles_find(const struct needles *needles, struct str text, struct needle_rules rules,
                  bool *found)
{
    const struct node *nodes = nodes_of(needles);
    AUTO_BUF spans = {0};
    uint32_t at = 0;

    for (size_t end = 1; nodes && end <= text.len; end++) {
        at = step(nodes, at, text.ptr[end - 1]);

        size_t len = rules.cut_short && end == text.len ? nodes[at].length : nodes[at].match;
        if (len > 0 && (len >= rules.shortest || len == text.len))
            push_span(&spans, (struct span){end - len, end});
    }
    for (size_t i = 0; i < spans.len; i += sizeof(struct span)) {
        struct span span = *(struct span *)(spans.ptr + i);

        memset(found + span.from, true, span.to - span.from);
    }
    return spans.len > 0;
}

void needles_free(struct needles *needles)
{
    buf_free(&needles->nodes);
}
