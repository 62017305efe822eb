/* Tako's own routes for Spaces, principals and tokens. */
#include "engine/admin.h"

#include "api/envelope.h"
#include "api/page.h"
#include "base/clock.h"
#include "engine/recovery.h"

static const enum permission permissions[] = {MAY_READ, MAY_WRITE, MAY_USE};

static int parse_empty(struct exchange *exchange)
{
    return envelope_check(exchange->body, "", &(struct field){0}, &exchange->task.problem);
}

static int answer_empty(struct exchange *exchange, int result)
{
    return result < 0 ? -1 : exchange_answer(exchange, json_object());
}

static bool add_space(const char *name, void *context)
{
    struct page *page = context;

    if (!page_add(page, str_of(name)))
        return false;
    exchange_answer(page->exchange, json_pack("{ss}", "name", name));
    return true;
}

static int list_spaces(struct exchange *exchange)
{
    struct task *task = &exchange->task;
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0)
        return -1;
    store_list_spaces(task->txn, &task->caller->principal, page.span, add_space, &page);
    return page_close(&page);
}

static int put_space(struct exchange *exchange)
{
    int result = admin_put_space(&exchange->task, exchange->segments[0]);

    exchange->again = result > 0;
    if (result != 0)
        return result;
    return exchange_answer(exchange, json_pack("{ss}", "name", exchange->segments[0]));
}

/* The first commit deletes it, and its Operations follow in as many more as they need. */
static int delete_space(struct exchange *exchange)
{
    if (!exchange->again && admin_delete_space(&exchange->task, exchange->segments[0]) < 0)
        return -1;
    exchange->again = admin_purge_space(&exchange->task, exchange->segments[0]);
    return exchange->again ? 0 : answer_empty(exchange, 0);
}

static json_t *principal_document(const struct principal *principal)
{
    json_t *grants = json_object();

    for (size_t i = 0; i < principal->grant_count; i++) {
        json_t *names = json_array();

        for (size_t k = 0; k < COUNT(permissions); k++)
            if (principal->grants[i].permissions & permissions[k])
                json_array_append_new(names, json_string(permission_name(permissions[k])));
        json_object_set_new(grants, principal->grants[i].space, names);
    }
    return json_pack("{ss sb so}", "name", principal->name, "admin", principal->admin, "grants",
                     grants);
}

static int whoami(struct exchange *exchange)
{
    json_t *document = principal_document(&exchange->task.caller->principal);

    json_object_set_new(document, "host",
                        json_string(recovery_era(exchange->task.engine, exchange->task.txn)));
    return exchange_answer(exchange, document);
}

static bool add_principal(const struct principal *principal, void *context)
{
    struct page *page = context;

    if (!page_add(page, str_of(principal->name)))
        return false;
    exchange_answer(page->exchange, principal_document(principal));
    return true;
}

static int list_principals(struct exchange *exchange)
{
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0 || task_require_admin(&exchange->task) < 0)
        return -1;
    store_list_principals(exchange->task.txn, page.span, add_principal, &page);
    return page_close(&page);
}

static int get_principal(struct exchange *exchange)
{
    struct principal principal;

    if (admin_get_principal(&exchange->task, exchange->segments[0], &principal) < 0)
        return -1;
    return exchange_answer(exchange, principal_document(&principal));
}

/* -1 unless it is an array of permissions. */
static int read_permissions(const json_t *names)
{
    int held = json_is_array(names) ? 0 : -1;

    for (size_t i = 0; i < json_array_size(names); i++) {
        int named = -1;

        for (size_t k = 0; k < COUNT(permissions); k++)
            if (str_equal(json_str(json_array_get(names, i)),
                          str_of(permission_name(permissions[k]))))
                named = (int)permissions[k];
        held |= named;
    }
    return held;
}

/* `principal` has room for them all. */
static int read_grants(struct principal *principal, json_t *grants, struct problem *problem)
{
    const char *space;
    json_t *names;

    json_object_foreach(grants, space, names) {
        int held = read_permissions(names);

        if (!is_name(str_of(space)))
            return refuse(problem, INVALID_REQUEST, "a key of /grants must be " NAME_RULE);
        if (held < 0)
            return refuse(problem, INVALID_REQUEST,
                          "/grants/%s must be an array of \"read\", \"write\" and \"use\"", space);
        if (held)
            principal->grants[principal->grant_count++] = (struct grant){space, (unsigned)held};
    }
    return 0;
}

/* Whoever edits what they have read sends it back, so that no change made since is undone. */
static int check_expected(struct task *task, const char *name, const json_t *expected)
{
    struct principal present;

    if (!expected)
        return 0;
    if (task_require_admin(task) < 0)
        return -1;

    bool exists = store_get_principal(task->txn, name, &present);
    json_auto_t *document = exists ? principal_document(&present) : json_object();
    if (json_same(document, expected))
        return 0;
    if (json_object_size(expected) == 0)
        return refuse(&task->problem, GENERATION_CONFLICT, "there is already a principal named %s",
                      name);
    return refuse(&task->problem, GENERATION_CONFLICT, "the principal %s %s", name,
                  exists ? "differs from /expected; read it again" : "no longer exists");
}

static int put_principal(struct exchange *exchange)
{
    static const struct field fields[] = {{"admin", FIELD_BOOLEAN, true},
                                          {"grants", FIELD_OBJECT, true},
                                          {"expected", FIELD_OBJECT, true},
                                          {0}};
    struct task *task = &exchange->task;
    json_t *grants = json_object_get(exchange->body, "grants");
    AUTO_FREE struct grant *room = xcalloc(json_object_size(grants), sizeof *room);
    struct principal principal = {
        .name = exchange->segments[0],
        .admin = json_is_true(json_object_get(exchange->body, "admin")),
        .grants = room,
    };

    if (envelope_check(exchange->body, "", fields, &task->problem) < 0 ||
        read_grants(&principal, grants, &task->problem) < 0 ||
        check_expected(task, principal.name, json_object_get(exchange->body, "expected")) < 0 ||
        admin_put_principal(task, &principal) < 0)
        return -1;
    return exchange_answer(exchange, principal_document(&principal));
}

static int delete_principal(struct exchange *exchange)
{
    return answer_empty(exchange, admin_delete_principal(&exchange->task, exchange->segments[0]));
}

static bool add_token(const struct token *token, void *context)
{
    struct page *page = context;
    AUTO_BUF time = {0};

    if (!page_add(page, str_of(token->id)))
        return false;
    clock_format(&time, token->created_at);
    exchange_answer(page->exchange, json_pack("{ss ss}", "id", token->id, "createdAt", time.ptr));
    return true;
}

static int list_tokens(struct exchange *exchange)
{
    const char *principal = exchange->segments[0];
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0 ||
        admin_require_token_access(&exchange->task, principal) < 0)
        return -1;
    store_list_tokens(exchange->task.txn, principal, page.span, add_token, &page);
    return page_close(&page);
}

static int create_token(struct exchange *exchange)
{
    AUTO_BUF token = {.secret = true};
    const char *id;

    if (admin_add_token(&exchange->task, exchange->segments[0], &token, &id) < 0)
        return -1;
    exchange->segments[1] = id;
    exchange->out.secret = true;
    return exchange_answer(exchange, json_pack("{ss ss}", "id", id, "token", token.ptr));
}

static int delete_token(struct exchange *exchange)
{
    return answer_empty(exchange, admin_delete_token(&exchange->task, exchange->segments[0],
                                                     exchange->segments[1]));
}

#define SPACES EXTENSION_ROOT "/spaces"
#define PRINCIPALS EXTENSION_ROOT "/principals"

const struct route admin_routes[] = {
    {"GET", EXTENSION_ROOT "/whoami", .read = whoami},
    {"GET", SPACES, .parameters = {"limit", "cursor"}, .read = list_spaces},
    {"PUT", SPACES "/*", BODY | NEW_NAME, .prepare = parse_empty, .write = put_space,
     .audit = "put a Space"},
    {"DELETE", SPACES "/*", .write = delete_space, .audit = "deleted a Space"},
    {"GET", PRINCIPALS, LONG_READ, .parameters = {"limit", "cursor"}, .read = list_principals},
    {"GET", PRINCIPALS "/*", .read = get_principal},
    {"PUT", PRINCIPALS "/*", BODY | NEW_NAME, .write = put_principal, .audit = "put a principal"},
    {"DELETE", PRINCIPALS "/*", .write = delete_principal, .audit = "deleted a principal"},
    {"GET", PRINCIPALS "/*/tokens", .parameters = {"limit", "cursor"}, .read = list_tokens},
    {"POST", PRINCIPALS "/*/tokens", BODY, .prepare = parse_empty, .write = create_token,
     .audit = "issued a token"},
    {"DELETE", PRINCIPALS "/*/tokens/*", .write = delete_token, .audit = "revoked a token"},
    {0},
};
