#include "engine/offerings.h"

#include "engine/documents.h"

#include <sodium.h>

/* It has no terms that could change. */
#define DEFAULT_REVISION "1"

enum {
    REVISION_BYTES = 16
};

bool offerings_are_on(const struct engine *engine)
{
    return json_array_size(engine->settings->offerings) > 0;
}

static bool is_for(const json_t *offering, const char *form_url)
{
    return streq(json_get_text(offering, "form"), form_url);
}

static const char *revision_of(const json_t *offering, struct buf *out)
{
    unsigned char hash[REVISION_BYTES];
    AUTO_BUF text = {0};

    json_write_canonical(&text, offering);
    crypto_generichash(hash, sizeof hash, (const unsigned char *)text.ptr, text.len, NULL, 0);
    buf_put_hex(out, hash, sizeof hash);
    return out->ptr;
}

static json_t *document_of(const json_t *offering)
{
    AUTO_BUF revision = {0};

    return json_pack("{ss ss ss so so ss*}", "id", json_get_text(offering, "id"), "revision",
                     revision_of(offering, &revision), "form", json_get_text(offering, "form"),
                     "label", json_copy(json_object_get(offering, "label")), "description",
                     json_copy(json_object_get(offering, "description")), "termsUrl",
                     json_get_text(offering, "termsUrl"));
}

json_t *offerings_list(const struct engine *engine, const char *form_url)
{
    json_t *list = json_array(), *offering;
    size_t i;

    json_array_foreach(engine->settings->offerings, i, offering) {
        if (is_for(offering, form_url))
            json_array_append_new(list, document_of(offering));
    }
    if (json_array_size(list) == 0)
        json_array_append_new(list,
                              json_pack("{ss ss ss ss ss}", "id", "default", "revision",
                                        DEFAULT_REVISION, "form", form_url, "label", "Default",
                                        "description", "The only way to run this Form here."));
    return list;
}

/* Sets `out` to the configured Offering, or to NULL for the default. False if it is neither. */
static bool find(const struct engine *engine, const char *form_url, const char *id,
                 const json_t **out)
{
    bool has_default = true;
    size_t i;

    json_array_foreach(engine->settings->offerings, i, *out) {
        if (!is_for(*out, form_url))
            continue;
        if (streq(json_get_text(*out, "id"), id))
            return true;
        has_default = false;
    }
    *out = NULL;
    return has_default && streq(id, "default");
}

int offering_select(struct task *task, const char *form_url, const json_t *selection,
                    struct resource *resource)
{
    const char *id = json_get_text(selection, "id");
    const json_t *offering;
    AUTO_BUF revision = {0};

    if (!offerings_are_on(task->engine))
        return selection ? refuse(&task->problem, CAPABILITY_REQUIRED,
                                  "this Host has no Offerings; leave out /offering")
                         : 0;
    if (!selection)
        return refuse(&task->problem, INVALID_REQUEST,
                      "/offering is required: the id and revision of one from GET /offerings");
    if (!find(task->engine, form_url, id, &offering))
        return refuse(&task->problem, OFFERING_CHANGED,
                      "/offering/id: this Form has no Offering %s; choose from GET /offerings", id);
    if (!str_equal(json_str(json_object_get(selection, "revision")),
                   str_of(offering ? revision_of(offering, &revision) : DEFAULT_REVISION)))
        return refuse(&task->problem, OFFERING_CHANGED,
                      "/offering/revision: %s has changed; read it again from GET /offerings", id);
    if (offering) {
        resource->offering = json_to_pool(&task->pool, selection);
        resource->parameters = json_to_pool(&task->pool, json_object_get(offering, "parameters"));
    }
    return 0;
}

struct str offering_selection(struct str recorded)
{
    return recorded.ptr ? recorded
                        : STR("{\"id\":\"default\",\"revision\":\"" DEFAULT_REVISION "\"}");
}
