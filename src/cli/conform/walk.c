/* Reading lists. */
#include "cli/conform/subject.h"

struct walk walk(struct run *run, enum rule rule, const char *path, int pages)
{
    struct walk done = {.items = value(run, json_array())};
    const char *cursor = NULL;

    do {
        done.last =
            cursor ? get(run, "%s&cursor=%s", path, encoded(run, cursor)) : get(run, "%s", path);
        if (cursor && is_problem(run, done.last, "409 cursor_expired")) {
            json_array_clear(done.items);
            cursor = NULL;
            continue;
        }
        require(run, expect_ok(run, rule, done.last));
        json_array_extend(done.items, json_object_get(done.last->json, "items"));
        if (cursor && streq(cursor, field(done.last, "nextCursor")))
            require(run, expect(run, RULE_PAGE_WALK, done.last, false, "a cursor that advances"));
        cursor = json_get_text(done.last->json, "nextCursor");
        done.whole = !cursor;
    } while (!done.whole && !run->halted && --pages);
    return done;
}

const char *list_path(struct run *run, const char *more)
{
    return text(run, "/resources?space=%s%s", run->actor->space, more);
}

size_t count_with(const json_t *items, const char *member, const char *wanted)
{
    size_t count = 0;

    for (size_t i = 0; i < json_array_size(items); i++)
        count += wanted && member_is(json_array_get(items, i), member, wanted);
    return count;
}

bool expect_ascending(struct run *run, enum rule rule, const struct walk *list, const char *member)
{
    for (size_t i = 1; i < json_array_size(list->items); i++) {
        const char *before = json_get_text(json_array_get(list->items, i - 1), member);
        const char *next = json_get_text(json_array_get(list->items, i), member);

        if (before && next && strcmp(before, next) >= 0)
            return judge(run, rule, list->last, false, text(run, "each %s above the last", member),
                         text(run, "%s after %s", next, before));
    }
    return true;
}

bool expect_listed(struct run *run, enum rule rule, const char *name, size_t count)
{
    struct walk list =
        walk(run, RULE_LIST_FILTERS, list_path(run, text(run, "&name=%s", name)), MAX_PAGES);

    if (!list.whole)
        halt(run, "a list by name that comes to an end");
    return expect(run, rule, list.last, count_with(list.items, "name", name) == count,
                  text(run, "%zu Resources named %s", count, name));
}
