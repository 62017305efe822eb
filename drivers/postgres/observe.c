/* What users are told: `observed` and `output`. */
#include "driver.h"

#include "base/uri.h"

enum {
    DISTINCTIVE_BYTES = 8 /* the Host redacts a shorter secret only where it stands alone */
};

static const char list_extensions[] =
    "SELECT to_json(ARRAY(SELECT extname FROM pg_extension ORDER BY extname))";

static json_t *output_of(const struct call *call)
{
    const char *host = json_get_text(call->server, "host");
    int64_t port = 5432;
    AUTO_BUF url = {0};

    if (!host)
        host = PQhost(call->admin);
    if (!json_to_uint(json_object_get(call->server, "port"), &port))
        str_to_uint(str_of(PQport(call->admin)), UINT16_MAX, &port);

    buf_puts(&url, "postgres://");
    uri_encode(&url, str_of(call->owner));
    buf_putc(&url, '@');
    if (strchr(host, ':'))
        buf_printf(&url, "[%s]", host);
    else
        uri_encode(&url, str_of(host));
    buf_printf(&url, ":%d/", (int)port);
    uri_encode(&url, str_of(call->database));
    return json_pack("{ss si ss ss ss}", "host", host, "port", (int)port, "database",
                     call->database, "user", call->owner, "url", url.ptr);
}

static bool shows(const char *text, struct str password)
{
    return password.len < DISTINCTIVE_BYTES ? streq(text, password.ptr)
                                            : strstr(text, password.ptr) != NULL;
}

bool output_shows_password(const struct call *call)
{
    json_auto_t *output = output_of(call);
    const char *key;
    json_t *value;

    json_object_foreach(output, key, value) {
        AUTO_BUF number = {0};

        buf_put_int(&number, json_integer_value(value));
        if (shows(key, call->password) ||
            shows(json_string_value(value) ?: number.ptr, call->password))
            return true;
    }
    return false;
}

static bool has_extensions(const struct call *call, const json_t *installed)
{
    for (size_t i = 0; i < json_array_size(call->extensions); i++)
        if (!json_has(installed, json_array_get(call->extensions, i)))
            return false;
    return true;
}

int observe(struct call *call, json_t *answer)
{
    if (pair_look(call) < 0)
        return -1;

    bool owner = pair_has(call, "ownerExists"), database = pair_has(call, "databaseExists");
    bool open = database && pair_has(call, "open"), logins = open && pair_has(call, "canLogIn");
    json_t *limit = owner ? json_object_get(call->found, "connectionLimit") : NULL;
    json_t *private = database ? json_object_get(call->found, "private") : NULL;
    json_t *installed = NULL;

    if (open &&
        (session_open_inside(call) < 0 ||
         !(installed = sql_json(call, call->inside, "list the extensions", list_extensions, NULL))))
        return -1;

    bool ready = logins && json_is_true(private) && has_extensions(call, installed) &&
                 json_int(limit) == call->connection_limit;
    json_object_set_new(answer, "observed",
                        json_pack("{sb sb sb sb sO* sO* so*}", "ready", ready, "databaseExists",
                                  database, "ownerExists", owner, "acceptsLogins", logins,
                                  "private", private, "connectionLimit", limit, "extensions",
                                  installed));
    json_object_set_new(answer, "output", database ? output_of(call) : json_object());
    return 0;
}
