/* From a request to the Resource that it is about, and its fences. */
#include "api/v1/lane.h"

#include <inttypes.h>

int v1_form_in_request(struct exchange *exchange, const char **name, const char **digest)
{
    const char *const *path = exchange->segments, *version, *space;

    if (query_require(exchange, "space", &space) < 0 ||
        query_require(exchange, "definitionVersion", &version) < 0 ||
        query_require(exchange, "schemaDigest", digest) < 0)
        return -1;
    *name = pool_printf(&exchange->task.pool, "%s/%s/%s", path[0], path[1], version);
    return v1_check_request(
        exchange, json_pack("{ss ss ss*}", "group", path[0], "kind", path[1], "name", path[2]));
}

const char *v1_address(struct task *task, const char *group, const char *kind, const char *name)
{
    return pool_printf(&task->pool, "%s.%s.%s", name, kind, group);
}

static void place(struct subject *subject, const char *space, const char *const names[3])
{
    subject->space = pool_printf(&subject->task->pool, V1_MARK "%s", space);
    subject->name = names[2];
    subject->address = v1_address(subject->task, names[0], names[1], names[2]);
}

static int read_path(struct subject *subject)
{
    struct exchange *exchange = subject->exchange;

    if (v1_form_in_request(exchange, &subject->package_name, &subject->schema_digest) < 0)
        return -1;
    place(subject, query_get(exchange, "space"), exchange->segments);
    return 0;
}

static int read_body(struct subject *subject, const char *shape)
{
    const json_t *body = subject->exchange->body, *metadata = json_object_get(body, "metadata");
    const json_t *ref = json_pointer_get(body, "/form/formRef");
    const char *names[] = {json_get_text(ref, "apiVersion"), json_get_text(ref, "kind"),
                           json_get_text(metadata, "name")};
    const char *const *path = subject->exchange->segments;
    struct task *task = subject->task;

    if (v1_check_shape(task, shape, body, INVALID_REQUEST) < 0)
        return -1;
    if (!member_is(body, "apiVersion", names[0]) || !member_is(body, "kind", names[1]))
        return refuse(&task->problem, INVALID_REQUEST,
                      "/apiVersion and /kind must be those of /form/formRef");
    for (size_t i = 0; i < COUNT(names) && path[i]; i++)
        if (!streq(path[i], names[i]))
            return refuse(&task->problem, INVALID_REQUEST,
                          "the path must end in the body's /apiVersion, /kind and /metadata/name");
    subject->package_name = v1_package_name(task, ref);
    subject->schema_digest = json_get_text(ref, "schemaDigest");
    subject->uid = json_get_text(body, "expectedUid");
    place(subject, json_get_text(metadata, "space"), names);
    return 0;
}

static bool read_counter(struct str text, int64_t *out)
{
    return text.len && text.ptr[0] != '0' && str_to_uint(text, INT64_MAX, out);
}

static bool read_etag(struct str text, int64_t *out)
{
    return text.len > 2 && text.ptr[0] == '"' && text.ptr[text.len - 1] == '"' &&
           read_counter((struct str){text.ptr + 1, text.len - 2}, out);
}

static int read_generation(struct subject *subject)
{
    struct str header, member = member_str(subject->exchange->body, "expectedGeneration");
    int count = http_header(subject->exchange->request, GENERATION_HEADER, &header);

    if (count && member.ptr && !str_equal(header, member))
        return refuse(&subject->task->problem, INVALID_REQUEST,
                      GENERATION_HEADER " and /expectedGeneration must be equal");
    if (count > 1 ||
        ((count || member.ptr) && !read_counter(count ? header : member, &subject->generation)))
        return refuse(&subject->task->problem, INVALID_REQUEST,
                      "send one expected generation: a decimal integer from 1, with no leading 0");
    return 0;
}

static int read_fences(struct subject *subject)
{
    const struct http_request *request = subject->exchange->request;
    struct problem *problem = &subject->task->problem;
    struct str value;

    if (read_generation(subject) < 0)
        return -1;

    int count = http_header(request, "If-Match", &value);
    if (count > 1 || (count && !read_etag(value, &subject->revision)))
        return refuse(problem, INVALID_REQUEST, "If-Match must be one revision, in double quotes");
    count = http_header(request, "If-None-Match", &value);
    subject->absence = count > 0;
    if (count > 1 || (count && !str_equal(value, STR("*"))))
        return refuse(problem, INVALID_REQUEST, "If-None-Match must be *");
    if (subject->absence && (subject->generation || subject->revision))
        return refuse(problem, INVALID_REQUEST,
                      "If-None-Match cannot go with an expected generation or If-Match");
    return 0;
}

int subject_open(struct subject *subject, struct exchange *exchange, const char *shape,
                 enum permission permission)
{
    struct task *task = &exchange->task;

    *subject = (struct subject){.exchange = exchange, .task = task};
    if ((shape ? read_body(subject, shape) : read_path(subject)) < 0)
        return -1;
    /* A plain read has no fences, and a cache may send headers of the same names. */
    if (!streq(exchange->route->method, "GET") && read_fences(subject) < 0)
        return -1;
    return permission == MAY_WRITE ? task_require_space(task, subject->space)
                                   : task_require(task, subject->space, permission);
}

int subject_find(struct subject *subject)
{
    struct task *task = subject->task;
    struct v1_resource *record = &subject->record;

    if (v1_form_find(task, subject->package_name, subject->schema_digest, &subject->form) < 0)
        return -1;
    subject->exists = store_v1_find_resource(task->txn, subject->space, subject->address, record) &&
                      record->generation > 0 && streq(record->form, subject->package_name);
    return 0;
}

int subject_require_present(struct subject *subject)
{
    if (subject->exists)
        return 0;
    return refuse(&subject->task->problem, NOT_FOUND,
                  "the Space %s has no Resource named %s of this exact Form",
                  plain_space(subject->space), subject->name);
}

int subject_check_fences(struct subject *subject)
{
    const struct v1_resource *record = &subject->record;
    struct problem *problem = &subject->task->problem;

    if (!subject->generation)
        return refuse(problem, INVALID_REQUEST,
                      "send " GENERATION_HEADER " with the Resource's present generation; only the "
                      "apply that creates one sends If-None-Match: * instead");
    if (subject_require_present(subject) < 0)
        return -1;
    if (subject->uid && !streq(subject->uid, record->uid))
        return refuse(problem, UID_MISMATCH, "the Resource of this name now has another UID");
    if (subject->generation != record->generation)
        return refuse(problem, GENERATION_CONFLICT,
                      "the Resource is at generation %" PRId64 ", not %" PRId64 "; read it again",
                      record->generation, subject->generation);
    if (subject->revision && subject->revision != record->revision)
        return refuse(problem, REVISION_CONFLICT,
                      "the Resource is at revision %" PRId64 ", not %" PRId64 "; read it again",
                      record->revision, subject->revision);
    return 0;
}

int subject_require_offer(struct subject *subject, const char *operation)
{
    struct problem *problem = &subject->task->problem;

    if (subject->form.package.revoked && word_among(str_of(operation), "create update"))
        return refuse(problem, POLICY_DENIED,
                      "this Form's package is revoked; its Resources can be read and deleted");
    if (!v1_form_offers(&subject->form, operation))
        return refuse(problem, CAPABILITY_REQUIRED, "this Host offers no %s of this Form",
                      operation);
    return 0;
}

void subject_free(struct subject *subject)
{
    json_decref(subject->spec);
    json_decref(subject->pinned);
    json_decref(subject->pins);
    json_decref(subject->claims);
}
