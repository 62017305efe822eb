#include "provider/rpc.h"

enum severity {
    SEVERITY_ERROR = 1,
    SEVERITY_WARNING = 2
};

void pointers_add(struct buf *pointers, void *pointer)
{
    buf_add(pointers, &pointer, sizeof pointer);
}

void *rpc_array(struct rpc *rpc, size_t *count, const struct buf *pointers)
{
    *count = pointers->len / sizeof(void *);
    return pool_copy(&rpc->pool, pointers->ptr, pointers->len);
}

Path *rpc_path(struct rpc *rpc, const char *pointer)
{
    Path *path = RPC_NEW(rpc, Path, PATH__INIT);
    bool in_block = after_prefix(pointer, "/timeouts/");
    AUTO_BUF steps = {0};
    AUTO_BUF token = {0};

    while ((pointer = json_pointer_next(pointer, &token))) {
        PathStep *step = RPC_NEW(rpc, PathStep, PATH_STEP__INIT);

        step->selector_case =
            steps.len == 0 || in_block ? PATH_STEP__SELECTOR_ATTRIBUTE : PATH_STEP__SELECTOR_KEY;
        step->key = pool_copy(&rpc->pool, token.ptr, utf8_valid_length(buf_str(&token)));
        pointers_add(&steps, step);
    }
    path->steps = rpc_array(rpc, &path->n_steps, &steps);
    return path;
}

static void PRINTF(5, 0) diagnose(struct rpc *rpc, enum severity severity, const char *pointer,
                                  const char *summary, const char *format, va_list args)
{
    Diagnostic *diagnostic = RPC_NEW(rpc, Diagnostic, DIAGNOSTIC__INIT);
    AUTO_FREE char *detail = xvasprintf(format, args);
    AUTO_BUF safe = {0};

    buf_put_escaped(&safe, str_of(detail), true);
    diagnostic->severity = severity;
    diagnostic->summary = pool_text(&rpc->pool, summary);
    diagnostic->detail = pool_text(&rpc->pool, safe.ptr);
    diagnostic->path = *pointer ? rpc_path(rpc, pointer) : NULL;
    pointers_add(&rpc->diagnostics, diagnostic);
}

int rpc_error(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(rpc, SEVERITY_ERROR, pointer, summary, format, args);
    va_end(args);
    return -1;
}

void rpc_warning(struct rpc *rpc, const char *pointer, const char *summary, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    diagnose(rpc, SEVERITY_WARNING, pointer, summary, format, args);
    va_end(args);
}

static char *blamed_by(const tako_error *error)
{
    const char *message = error->message;

    if (after_prefix(message, "/privateInputs") || after_prefix(error->problem, "private_inputs_"))
        return xstrdup("/private_inputs");
    if (after_prefix(message, "/spec"))
        return xstrndup(message, strcspn(message, " :"));
    if (streq(error->problem, "name_conflict"))
        return xstrdup("/name");
    return xstrdup(streq(error->problem, "invalid_spec") ? "/spec" : "");
}

int rpc_failed(struct rpc *rpc, const char *summary, const tako_error *error, const char *advice)
{
    AUTO_FREE char *pointer = blamed_by(error);

    return rpc_error(rpc, pointer, summary, "%s%s%s", error->message, advice ? "\n\n" : "",
                     advice ? advice : "");
}
