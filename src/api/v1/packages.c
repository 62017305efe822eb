/* Tako's own routes that install, list and revoke Form Packages. The Host verifies all of it. */
#include "api/page.h"
#include "api/v1/lane.h"
#include "apps/apps.h"
#include "base/log.h"
#include "package/revocation.h"

enum {
    MAX_BODY_BYTES = 64 << 20,
    MAX_PACKAGES = 1024 /* the most support profiles that v1 can list */
};

#define FOR_GOOD ", which cannot be undone; install another definitionVersion"

struct act {
    struct task *task;
    const json_t *body, *trust; /* `trust` is the body's `publisher`, or NULL */

    struct publisher publisher;
    struct digest policy;
    struct str pin; /* as it was when the checkpoint was verified */
    struct checkpoint *checkpoint;

    struct package *package;
    json_t *signature;
    json_t *answer;
};

static void act_free(struct act *act)
{
    publisher_free(&act->publisher);
    checkpoint_free(act->checkpoint);
    package_free(act->package);
    json_decref(act->signature);
    json_decref(act->answer);
}

static json_t *describe(const struct v1_form *form)
{
    const char *built_in = after_prefix(form->package.target, V1_TARGET);
    json_t *description = v1_form_identity(form);

    json_object_update_new(description,
                           json_pack("{ss ss? sb}", "target",
                                     strchr(built_in, '/') ? "driver" : built_in, "publisher",
                                     form->package.publisher, "revoked", form->package.revoked));
    return description;
}

static int list_packages(struct exchange *exchange)
{
    AUTO_PAGE page = {0};

    if (page_open(&page, exchange) < 0)
        return -1;
    for (const struct v1_form *form = v1_forms(exchange->task.txn, "", page.span);
         form->ref && page_add(&page, str_of(form->package.name)); form++)
        exchange_answer(exchange, describe(form));
    return page_close(&page);
}

static int refuse_for(struct act *act, const char *what, const struct error *error)
{
    return refuse(&act->task->problem, INVALID_REQUEST, "%s: %s", what, error->message);
}

static void read_publisher(void *argument)
{
    struct act *act = argument;
    struct error error;

    if (publisher_parse(&act->publisher, member_str(act->trust, "policy"),
                        member_str(act->trust, "trustedRoot"), &error) < 0)
        refuse(&act->task->problem, INVALID_REQUEST, "%s", error.message);
    else
        act->policy = digest_json(act->publisher.policy);
}

static void read_pin(struct txn *txn, void *context)
{
    struct act *act = context;

    act->pin = store_v1_get_pin(txn, act->policy.text);
}

/* The one that the Host has pinned for this policy, or its direct successor. */
static void verify_checkpoint(void *argument)
{
    struct act *act = argument;
    struct str text = member_str(act->trust, "checkpoint");
    struct error error;
    json_auto_t *pin = act->pin.ptr ? document_parse(act->pin, &error) : NULL;
    bool pinned = member_is(pin, "digest", digest_bytes(text).text);

    act->checkpoint = (pinned ? checkpoint_reopen : checkpoint_advance)(
        &act->publisher, text, member_str(act->trust, "checkpointBundle"), pin, &error);
    if (!act->checkpoint)
        refuse(&act->task->problem, INVALID_REQUEST, "%s", error.message);
}

static int verify_trust(struct act *act)
{
    struct problem *problem = &act->task->problem;

    offload(read_publisher, act);
    if (problem->code || check_store(await_read(&act->task->pool, read_pin, act), problem) < 0)
        return -1;
    offload(verify_checkpoint, act);
    return problem->code ? -1 : 0;
}

static void verify_package(void *argument)
{
    struct act *act = argument;
    struct error error;

    act->package = package_unpack(json_object_get(act->body, "files"), &error);
    if (!act->package)
        refuse_for(act, "the package", &error);
    else if (!streq(act->package->profile, PACKAGE_PROFILE))
        refuse(&act->task->problem, INVALID_REQUEST,
               "the package has the profile %s, and a Host takes only " PACKAGE_PROFILE,
               act->package->profile);
    else if (strchr(json_get_text(act->package->form_ref, "definitionVersion"), '+'))
        refuse(&act->task->problem, INVALID_REQUEST,
               "an installed definitionVersion has no +BUILD");
    else if (act->trust &&
             !(act->signature = publisher_verify(&act->publisher, buf_str(&act->package->subject),
                                                 member_str(act->body, "bundle"), &error)))
        refuse_for(act, "the package's signature", &error);
}

static bool is_named(const struct act *act, const struct v1_form *form)
{
    const char *digest = form->package.package_digest;

    return act->checkpoint
               ? checkpoint_revokes(act->checkpoint, form->ref, digest, &(struct error){0}) != 0
               : member_is(act->body, "packageDigest", digest);
}

/* Pins the checkpoint, if there is one. Returns a new array of the packages that are named. */
static json_t *revoke_named(struct act *act, struct txn *txn)
{
    if (act->checkpoint && !str_equal(store_v1_get_pin(txn, act->policy.text), act->pin)) {
        refuse(&act->task->problem, RESOURCE_BUSY,
               "another checkpoint has just been pinned; repeat");
        return NULL;
    }
    if (act->checkpoint)
        store_v1_put_pin(txn, act->policy.text,
                         json_to_pool(txn_pool(txn), checkpoint_pin(act->checkpoint)));

    json_t *revoked = json_array();
    for (struct v1_form *form = v1_forms(txn, "", ALL_FORMS); form->ref; form++) {
        if (!is_named(act, form))
            continue;
        form->package.revoked = true;
        store_v1_update_package(txn, &form->package);
        json_array_append_new(revoked, describe(form));
    }
    return revoked;
}

static int check_again(struct task *task, struct v1_package *installed,
                       const struct v1_package *next)
{
    if (!streq(installed->package_digest, next->package_digest) ||
        !streq(installed->target, next->target))
        return refuse(&task->problem, NAME_CONFLICT,
                      "%s is installed from the package %s, and keeps that package and its target",
                      installed->name, installed->package_digest);
    if (installed->revoked)
        return refuse(&task->problem, INVALID_REQUEST, "this package has been revoked" FOR_GOOD);
    installed->publisher = next->publisher ?: installed->publisher;
    return 0;
}

static int add_package(struct act *act, struct txn *txn, const struct v1_package *next)
{
    struct v1_package installed;
    AUTO_BUF definition = {0};

    if (store_v1_get_package(txn, next->name, &installed)) {
        if (check_again(act->task, &installed, next) < 0)
            return -1;
        store_v1_update_package(txn, &installed);
        return 0;
    }
    if (store_v1_count_packages(txn) >= MAX_PACKAGES)
        return refuse(&act->task->problem, REQUEST_TOO_LARGE, "a Host takes at most %d packages",
                      MAX_PACKAGES);
    json_write(&definition, act->package->definition.document);
    store_v1_add_package(txn, next, buf_str(&definition));
    return 0;
}

/* A good checkpoint is pinned even if the package is then refused. */
static void write_install(struct txn *txn, void *context)
{
    struct act *act = context;
    struct task *task = act->task;
    const json_t *ref = act->package->form_ref;
    struct v1_form form = {{v1_package_name(task, ref), json_get_text(ref, "schemaDigest"),
                            act->package->digest.text,
                            .publisher = json_get_text(act->signature, "publisherIdentity")},
                           .ref = ref};
    json_auto_t *revoked = act->checkpoint ? revoke_named(act, txn) : json_array();

    if (!revoked)
        return;
    if (act->checkpoint && is_named(act, &form)) {
        refuse(&task->problem, INVALID_REQUEST, "the publisher has revoked this package" FOR_GOOD);
        return;
    }
    form.package.target = v1_target_for(task, ref, act->package->definition.document,
                                        json_get_text(act->body, "target"));
    if (form.package.target && add_package(act, txn, &form.package) == 0 &&
        store_v1_get_package(txn, form.package.name, &form.package))
        act->answer = describe(&form);
}

static void write_revocation(struct txn *txn, void *context)
{
    struct act *act = context;
    json_auto_t *revoked = revoke_named(act, txn);

    if (revoked && !act->checkpoint && json_array_size(revoked) == 0)
        refuse(&act->task->problem, NOT_FOUND, "no installed package has this digest");
    else if (revoked)
        act->answer = json_pack("{sO sO*}", "revoked", revoked, "checkpoint",
                                act->checkpoint ? checkpoint_pin(act->checkpoint) : NULL);
}

static int carry_out(struct exchange *exchange, transaction *write, const char *deed)
{
    struct task *task = &exchange->task;
    CLEANUP(act_free)
    struct act act = {task, exchange->body, .trust = json_object_get(exchange->body, "publisher")};

    if (act.trust && verify_trust(&act) < 0)
        return -1;
    if (json_object_get(act.body, "files"))
        offload(verify_package, &act);
    if (task->problem.code ||
        check_store(await_write(&task->pool, write, &act), &task->problem) < 0 ||
        task->problem.code)
        return -1;
    json_write(&exchange->out, act.answer);
    log_info(deed, "by", task->caller->principal.name, "result", exchange->out.ptr);
    return 0;
}

static int authorize(struct exchange *exchange, const char *shape)
{
    return task_require_admin(&exchange->task) < 0
               ? -1
               : v1_check_shape(&exchange->task, shape, exchange->body, INVALID_REQUEST);
}

static int begin_install(struct exchange *exchange)
{
    return authorize(exchange, "v1Install");
}

static int install(struct exchange *exchange)
{
    return carry_out(exchange, write_install, "installed a package");
}

static int begin_revocation(struct exchange *exchange)
{
    return authorize(exchange, "v1Revocation");
}

static int revoke_packages(struct exchange *exchange)
{
    return carry_out(exchange, write_revocation, "took in a revocation");
}

#define LANE EXTENSION_ROOT V1_EXTENSION

const struct route v1_package_routes[] = {
    {"GET", LANE "/packages", LONG_READ, .parameters = {"limit", "cursor"}, .read = list_packages},
    {"POST", LANE "/packages", BODY, .read = begin_install, .finish = install,
     .max_body = MAX_BODY_BYTES},
    {"POST", LANE "/revocations", BODY, .read = begin_revocation, .finish = revoke_packages,
     .max_body = MAX_BODY_BYTES},
    {0},
};
