/*
 * What the API does with a request before it goes to the store. An input is five lines: the
 * method, the path and query, the Idempotency-Key, the expected generation, and the body.
 */
#include "api/exchange.h"
#include "fuzz.h"

#define LINES(method, path) method "\n" API_ROOT path "\nkey-0123456789abcdef\n1\n"
#define CREATE                                                                                     \
    "{\"form\":\"https://a.example/forms/A/1.0.0/\",\"space\":\"a\",\"name\":\"b\","               \
    "\"offering\":{\"id\":\"c\",\"revision\":\"d\"},\"privateInputs\":{\"e\":\"\\u0000\"},"        \
    "\"spec\":{\"f\":[0.1,-1e21,9007199254740992,5e-324,\"\\ud83d\\ude00\",null,true]}}"

static struct settings settings;
static struct engine engine = {.settings = &settings};
static struct caller caller = {.principal.name = "admin"};
static struct api *api;

void fuzz_start(void)
{
    api = api_new(&engine, "https://localhost", true);
    seed(STR(LINES("POST", "/resources") CREATE));
    seed(STR(LINES("PUT", "/resources/a%2Db") "{\"spec\":{}}"));
    seed(STR(LINES("DELETE", "/resources/a")));
    seed(STR(LINES("POST", "/previews") "{\"action\":\"create\",\"input\":" CREATE "}"));
    seed(STR(LINES("POST", "/previews") "{\"action\":\"delete\",\"uid\":\"a\","
                                        "\"expectedGeneration\":1}"));
    seed(STR(LINES("PUT", "/operations/a/private-inputs") "{\"privateInputs\":{\"a/~\":1}}"));
    seed(STR(LINES("GET", "/resources?space=a&name=b&form=https%3A//a.example/&limit=1&cursor=")));
    seed(STR("POST\n" EXTENSION_ROOT "/resources/a/calls/put\n\n\n"
             "{\"arguments\":{},\"bytes\":\"YQ==\"}"));
    for (size_t i = 0; i < api->route_count; i++) {
        const struct route *route = api->routes[i];
        AUTO_BUF input = {0};

        buf_printf(&input, "%s\n", route->method);
        for (const char *at = route->path; *at; at++)
            buf_putc(&input, *at == '*' ? 'a' : *at);
        for (size_t n = 0; n < MAX_PARAMETERS && route->parameters[n]; n++)
            buf_printf(&input, "%c%s=1", n ? '&' : '?', route->parameters[n]);
        buf_puts(&input, "\n\n\n{}");
        seed(buf_str(&input));
    }
}

static int prepare(struct exchange *exchange)
{
    if (route_find(exchange) < 0 || query_parse(exchange) < 0)
        return -1;

    const struct route *route = exchange->route;
    bool has_envelope = route->flags & BODY ? json_is_object(exchange->body) : route->write != NULL;
    if (!(route->flags & BODY))
        json_decref(TAKE(exchange->body));
    return has_envelope && route->prepare ? route->prepare(exchange) : 0;
}

static void check_refusal(const struct problem *problem)
{
    AUTO_BUF text = {0};

    assert(problem->code && problem_status(problem->code) < 500 && problem->detail.message[0]);
    json_write_string(&text, str_of(problem->detail.message));
    json_auto_t *detail = json_parse(buf_str(&text), 0, &(struct error){0});
    assert(detail);
}

void fuzz_one(struct str input)
{
    AUTO_POOL pool = {0};
    struct str lines[4];

    for (size_t i = 0; i < COUNT(lines); i++) {
        struct str line = take_until(&input, '\n');

        lines[i] = str_of(pool_copy(&pool, line.ptr, line.len));
    }
    struct header headers[] = {{STR("Idempotency-Key"), lines[2]},
                               {STR("Takoform-Expected-Generation"), lines[3]}};
    struct visit visit = {.request = {.headers = headers, .header_count = COUNT(headers)}};
    struct str path = take_until(&lines[1], '?');
    struct http_request request = {lines[0].ptr, path, lines[1], .visit = &visit};
    struct exchange exchange = {
        .task = {.engine = &engine, .caller = &caller}, .api = api, .request = &request};

    exchange.body = json_parse(input, 0, &(struct error){0});
    if (exchange.body)
        check_json_round_trip(exchange.body);
    if (prepare(&exchange) < 0)
        check_refusal(&exchange.task.problem);
    else
        assert(!exchange.task.problem.code);
    json_decref(exchange.body);
    buf_free(&exchange.out);
    buf_free(&request.body);
    pool_free(&exchange.task.pool);
}
