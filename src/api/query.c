/* Query parameters. A name means the same on every route, so its grammar is stated once. */
#include "api/exchange.h"
#include "api/v1/v1.h"
#include "base/uri.h"
#include "store/survey.h"

static bool is_status(struct str text)
{
    return str_index(text, op_status_names, OP_STATUS_COUNT) >= 0;
}

static bool is_state(struct str text)
{
    return str_index(text, summary_state_names, STATE_ANY) >= 0;
}

static bool is_count(struct str text)
{
    return str_to_uint(text, JSON_MAX_INTEGER, &(int64_t){0});
}

static bool is_hostname(struct str text)
{
    return hostname_normalize((char[HOSTNAME_SIZE]){0}, text);
}

/* page.c reads these further. */
static bool is_text(struct str text)
{
    return !memchr(text.ptr, '\0', text.len);
}

static const struct grammar {
    const char *name;
    bool (*accepts)(struct str text);
    const char *rule;
} grammars[] = {
    {"space", is_name, NAME_RULE},
    {"name", is_name, NAME_RULE},
    {"prefix", is_name, NAME_RULE},
    {"resource", is_name, "a Resource's UID"},
    {"form", is_form_url, FORM_URL_RULE},
    {"hostname", is_hostname, HOSTNAME_RULE},
    {"status", is_status, "queued, running, waiting_input, reconciling, succeeded or failed"},
    {"state", is_state, "error, drifted or busy"},
    {"contains", is_text, "a part of a name"},
    {"after", is_count, "a whole number, such as the `next` of the answer before"},
    {"limit", is_text, "a whole number"},
    {"cursor", is_text, "the nextCursor of the page before"},
};

static const struct grammar *grammar_of(const struct route *route, const char *name)
{
    static const struct grammar v1_text = {NULL, v1_is_text, "text in UTF-8"};
    const struct grammar *grammar = grammars;

    if (route->flags & V1_WIRE)
        return &v1_text;
    while (!streq(grammar->name, name))
        grammar++;
    return grammar;
}

/* v1's queries are form-encoded, where a plus is a space. */
static struct str without_pluses(struct pool *pool, struct str query)
{
    char *copy = pool_copy(pool, query.ptr, query.len);

    for (char *plus = copy; (plus = strchr(plus, '+'));)
        *plus = ' ';
    return (struct str){copy, query.len};
}

static int refuse_unknown(struct exchange *exchange, struct str name)
{
    const char *const *known = exchange->route->parameters;
    AUTO_BUF list = {0};

    for (size_t i = 0; i < MAX_PARAMETERS && known[i]; i++)
        buf_printf(&list, "%s%s", i ? ", " : "", known[i]);
    return refuse(&exchange->task.problem, INVALID_REQUEST,
                  "unknown query parameter \"%.64s\"; this route takes %s", name.ptr,
                  list.len ? list.ptr : "none");
}

static int take_parameter(struct exchange *exchange, struct str pair)
{
    struct problem *problem = &exchange->task.problem;
    const char *equals = memchr(pair.ptr, '=', pair.len);
    size_t name_len = equals ? (size_t)(equals - pair.ptr) : pair.len;
    size_t value_at = name_len + (equals != NULL);
    AUTO_BUF name = {0};
    AUTO_BUF value = {0};

    if (!uri_decode(&name, (struct str){pair.ptr, name_len}) ||
        !uri_decode(&value, (struct str){pair.ptr + value_at, pair.len - value_at}))
        return refuse(problem, INVALID_REQUEST, "the query has a %% without two hex digits");

    int index = str_index(buf_str(&name), exchange->route->parameters, MAX_PARAMETERS);
    if (index < 0)
        return refuse_unknown(exchange, buf_str(&name));
    if (exchange->parameters[index])
        return refuse(problem, INVALID_REQUEST, "the query parameter %s is repeated", name.ptr);

    const struct grammar *grammar = grammar_of(exchange->route, name.ptr);
    if (!grammar->accepts(buf_str(&value)))
        return refuse(problem, INVALID_REQUEST, "the query parameter %s must be %s", name.ptr,
                      grammar->rule);
    exchange->parameters[index] = pool_copy(&exchange->task.pool, value.ptr, value.len);
    return 0;
}

int query_parse(struct exchange *exchange)
{
    struct str query = exchange->request->query;

    /* Probes and browsers add their own, so only the API is strict. */
    if (!exchange->task.caller && !streq(exchange->route->path, DISCOVERY_PATH))
        return 0;
    if ((exchange->route->flags & V1_WIRE) && query.len)
        query = without_pluses(&exchange->task.pool, query);
    for (size_t at = 0, len; at < query.len; at += len + 1) {
        const char *end = memchr(query.ptr + at, '&', query.len - at);

        len = end ? (size_t)(end - query.ptr) - at : query.len - at;
        if (len > 0 && take_parameter(exchange, (struct str){query.ptr + at, len}) < 0)
            return -1;
    }
    return 0;
}

const char *query_get(const struct exchange *exchange, const char *name)
{
    int index = str_index(str_of(name), exchange->route->parameters, MAX_PARAMETERS);

    return index < 0 ? NULL : exchange->parameters[index];
}

int query_require(struct exchange *exchange, const char *name, const char **out)
{
    *out = query_get(exchange, name);
    if (*out)
        return 0;
    return refuse(&exchange->task.problem, INVALID_REQUEST, "the query parameter %s is required",
                  name);
}
