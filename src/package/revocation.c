#include "package/revocation.h"

#include "base/clock.h"

#define CURRENT "trust.forms.takoform.com/v1"
#define GENESIS_VERSION "0.0.0"

struct checkpoint {
    json_t *document, *pin;
    json_t *by_package; /* the entries of each packageDigest: a Host asks of every package it has */
};

static int64_t sequence_of(const json_t *document)
{
    return json_get_int(document, "sequence");
}

static bool is_current(const json_t *document)
{
    return member_is(document, "apiVersion", CURRENT);
}

/* A v1 chain starts with an empty checkpoint, and a v1alpha1 chain with one entry. */
static bool is_first(const json_t *checkpoint)
{
    return sequence_of(checkpoint) == (is_current(checkpoint) ? 0 : 1);
}

static int check_entries(const json_t *checkpoint, struct error *error)
{
    const json_t *entries = json_object_get(checkpoint, "entries");
    const char *version = GENESIS_VERSION;
    json_auto_t *seen = json_object();
    json_t *entry;
    size_t i;

    json_array_foreach(entries, i, entry) {
        version = json_get_text(entry, "statementVersion");
        if (sequence_of(entry) != (int64_t)i + 1)
            return error_set(error, "/entries/%zu/sequence must be %zu", i, i + 1);
        if (!set_add(seen, str_of(version)) || !set_add(seen, member_str(entry, "statementDigest")))
            return error_set(error, "/entries/%zu repeats a statementVersion or a statementDigest",
                             i);
    }
    if (sequence_of(checkpoint) != (int64_t)i)
        return error_set(error, "/sequence must be %zu, the number of entries", i);
    if (!member_is(checkpoint, "checkpointVersion", version))
        return error_set(error, "/checkpointVersion must be %s", version);
    if (json_is_null(json_object_get(checkpoint, "previousCheckpointDigest")) !=
        is_first(checkpoint))
        return error_set(
            error,
            "/previousCheckpointDigest must be null at the start of a chain, and only there");
    return 0;
}

json_t *revocation_parse_checkpoint(struct str text, struct error *error)
{
    json_auto_t *checkpoint = document_parse_as("checkpoint", text, error);

    if (!checkpoint || document_check_canonical(checkpoint, text, error) < 0 ||
        check_entries(checkpoint, error) < 0)
        return NULL;
    return TAKE(checkpoint);
}

json_t *revocation_entry(struct str statement, struct error *error)
{
    json_auto_t *s = document_parse_as("statement", statement, error);
    int64_t time;

    if (!s || document_check_canonical(s, statement, error) < 0)
        return NULL;
    if (!time_parse(member_str(s, "issuedAt"), &time)) {
        error_set(error, "/issuedAt must be an RFC 3339 time, such as 2026-08-28T00:00:00Z");
        return NULL;
    }
    return json_pack("{ss* sO sO ss sO sO}", "statementApiVersion", is_current(s) ? CURRENT : NULL,
                     "sequence", json_object_get(s, "sequence"), "statementVersion",
                     json_object_get(s, "statementVersion"), "statementDigest",
                     digest_bytes(statement).text, "packageDigest",
                     json_object_get(s, "packageDigest"), "formRef", json_object_get(s, "formRef"));
}

json_t *revocation_append(const json_t *previous, const json_t *entry, struct error *error)
{
    if (previous && !is_current(previous)) {
        error_set(error, "a v1alpha1 chain is verified but never written");
        return NULL;
    }

    json_t *entries = previous ? json_copy(json_object_get(previous, "entries")) : json_array();
    json_array_append(entries, (json_t *)entry);
    json_auto_t *next = json_pack(
        "{ss ss sI ss so? so}", "apiVersion", CURRENT, "kind", "FormPackageRevocationCheckpoint",
        "sequence", (json_int_t)json_array_size(entries), "checkpointVersion",
        entry ? json_get_text(entry, "statementVersion") : GENESIS_VERSION,
        "previousCheckpointDigest", previous ? json_string(digest_json(previous).text) : NULL,
        "entries", entries);
    return shape_check("checkpoint", next, error) < 0 || check_entries(next, error) < 0
               ? NULL
               : TAKE(next);
}

static json_t *pin_of(const json_t *checkpoint)
{
    return json_pack("{ss* sI ss ss}", "checkpointApiVersion",
                     is_current(checkpoint) ? CURRENT : NULL, "sequence",
                     (json_int_t)sequence_of(checkpoint), "digest", digest_json(checkpoint).text,
                     "entriesDigest", digest_json(json_object_get(checkpoint, "entries")).text);
}

static int check_follows(const json_t *checkpoint, const json_t *pin, struct error *error)
{
    long long sequence = sequence_of(checkpoint), pinned = sequence_of(pin);

    if (!pin)
        return is_first(checkpoint) ? 0
                                    : error_set(error,
                                                "nothing is pinned, so the chain must be taken "
                                                "from its start, not from sequence %lld",
                                                sequence);
    if (shape_check("pin", pin, error) < 0)
        return error_prefix(error, "the pin");
    if (is_current(checkpoint) != member_is(pin, "checkpointApiVersion", CURRENT))
        return error_set(error, "a v1 chain and a v1alpha1 chain never continue each other");
    if (sequence != pinned + 1)
        return error_set(error, "sequence %lld is %s: the pin is at %lld, so only %lld may follow",
                         sequence,
                         sequence < pinned   ? "a rollback"
                         : sequence > pinned ? "a skip"
                                             : "no advance",
                         pinned, pinned + 1);
    if (!member_is(checkpoint, "previousCheckpointDigest", json_get_text(pin, "digest")))
        return error_set(error, "it is a fork: its predecessor is not the pinned checkpoint");

    json_auto_t *earlier = json_copy(json_object_get(checkpoint, "entries"));
    json_array_remove(earlier, (size_t)pinned);
    if (!member_is(pin, "entriesDigest", digest_json(earlier).text))
        return error_set(error, "it rewrites entries of the pinned checkpoint");
    return 0;
}

json_t *revocation_next_pin(const json_t *checkpoint, const json_t *pin, struct error *error)
{
    return check_follows(checkpoint, pin, error) < 0 ? NULL : pin_of(checkpoint);
}

static json_t *same_pin(const json_t *checkpoint, const json_t *pin, struct error *error)
{
    json_auto_t *own = pin_of(checkpoint);

    if (json_same(own, pin))
        return TAKE(own);
    if (pin)
        error_set(error, "it is not the pinned one: its sequence is %lld, and the pin is at %lld",
                  (long long)sequence_of(checkpoint), (long long)sequence_of(pin));
    else
        error_set(error, "nothing is pinned yet");
    return NULL;
}

static json_t *entries_by_package(const json_t *checkpoint)
{
    json_t *groups = json_object(), *entry;
    size_t i;

    json_array_foreach(json_object_get(checkpoint, "entries"), i, entry) {
        const char *digest = json_get_text(entry, "packageDigest");

        if (!json_object_get(groups, digest))
            json_object_set_new(groups, digest, json_array());
        json_array_append(json_object_get(groups, digest), entry);
    }
    return groups;
}

static struct checkpoint *open_signed(const struct publisher *publisher, struct str text,
                                      struct str bundle, const json_t *pin,
                                      __typeof__(same_pin) *place, struct error *error)
{
    json_auto_t *report = publisher_verify(publisher, text, bundle, error);
    AUTO_CHECKPOINT *c = xcalloc(1, sizeof *c);

    if (report && (c->document = revocation_parse_checkpoint(text, error)) &&
        (c->pin = place(c->document, pin, error))) {
        c->by_package = entries_by_package(c->document);
        return TAKE(c);
    }
    error_prefix(error, "the checkpoint");
    return NULL;
}

struct checkpoint *checkpoint_advance(const struct publisher *publisher, struct str text,
                                      struct str bundle, const json_t *pin, struct error *error)
{
    return open_signed(publisher, text, bundle, pin, revocation_next_pin, error);
}

struct checkpoint *checkpoint_reopen(const struct publisher *publisher, struct str text,
                                     struct str bundle, const json_t *pin, struct error *error)
{
    return open_signed(publisher, text, bundle, pin, same_pin, error);
}

const json_t *checkpoint_pin(const struct checkpoint *checkpoint)
{
    return checkpoint->pin;
}

int checkpoint_revokes(const struct checkpoint *checkpoint, const json_t *form_ref,
                       const char *package_digest, struct error *error)
{
    const json_t *group = json_object_get(form_ref, "apiVersion");
    int revoked = 0;
    json_t *entry;
    size_t i;

    if (is_current(checkpoint->document) ? shape_check("group", group, NULL) < 0
                                         : !json_names(group, "forms.takoform.com/v1alpha1"))
        return error_set(error, "the checkpoint's profile does not cover Forms of %s",
                         json_string_value(group));
    json_array_foreach(json_object_get(checkpoint->by_package, package_digest), i, entry) {
        if (!json_same(json_object_get(entry, "formRef"), form_ref))
            return error_set(error, "the checkpoint is invalid: it lists %s under another FormRef",
                             package_digest);
        error_set(error, "%s is revoked by the publisher's statement %s", package_digest,
                  json_get_text(entry, "statementVersion"));
        revoked = 1;
    }
    return revoked;
}

void checkpoint_free(struct checkpoint *checkpoint)
{
    if (!checkpoint)
        return;
    json_decref(checkpoint->document);
    json_decref(checkpoint->pin);
    json_decref(checkpoint->by_package);
    free(checkpoint);
}
