#include "cli/form/ledger.h"

#include "cli/form/files.h"
#include "cli/form/history.h"
#include "cli/output.h"

static const char *const lists[] = {"identities", "retired"};

struct past {
    struct book *ledger;
    json_t *seen, *retired; /* ids */
};

/* An identity's first bytes are its own, so that a commit which undoes a mistake passes. */
static void check_past_entry(struct past *past, const json_t *entry, const char *commit)
{
    const char *id = json_get_text(entry, "id");
    const json_t *now = id ? json_object_get(past->ledger->entries, id) : NULL;

    if (id && set_add(past->seen, str_of(id))) {
        if (!now)
            book_fault(past->ledger, "%s was removed; commit %.12s has it", id, commit);
        else if (!json_same(json_object_get(entry, "sha256"), json_object_get(now, "sha256")))
            book_fault(past->ledger, "%s has other bytes than in commit %.12s", id, commit);
    }
    if (now && json_object_get(entry, "retiredBecause") && set_add(past->retired, str_of(id)) &&
        !json_object_get(now, "retiredBecause"))
        book_fault(past->ledger, "%s is in use again; commit %.12s retired it", id, commit);
}

static void check_past(const char *commit, const char *path, struct str content, void *context)
{
    struct past *past = context;
    struct error error;
    json_auto_t *document = content.ptr ? data_parse(content, path, &error) : NULL;
    json_t *entry;
    size_t i;

    if (content.ptr && !document)
        note(STYLE_YELLOW, "commit %.12s is passed over: %s", commit, error.message);
    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(document, lists[list]), i, entry)
            check_past_entry(past, entry, commit);
}

/* A new set. */
static json_t *ids_of(const json_t *document)
{
    json_t *ids = json_object(), *entry;
    size_t i;

    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(document, lists[list]), i, entry)
            set_add(ids, member_str(entry, "id"));
    return ids;
}

static bool shares_identity(const json_t *first, const json_t *earlier)
{
    json_auto_t *now = ids_of(first), *before = ids_of(earlier);
    const char *id;
    json_t *unused;

    json_object_foreach(now, id, unused)
        if (json_object_get(before, id))
            return true;
    return false;
}

static int check_history(struct book *ledger)
{
    json_auto_t *versions = book_versions(ledger, shares_identity);
    json_auto_t *seen = json_object(), *retired = json_object();
    struct past past = {ledger, seen, retired};

    if (!versions)
        return -1;
    return history_read(ledger->top, versions, check_past, &past, &ledger->session->error);
}

static void check_entry(struct book *ledger, json_t *entry)
{
    static const char *const copies[] = {"source", "public"};
    const char *id = json_get_text(entry, "id");

    if (json_object_get(ledger->entries, id))
        book_fault(ledger, "%s is listed twice", id);
    json_object_set(ledger->entries, id, entry);
    for (size_t i = 0; i < COUNT(copies); i++) {
        const char *path = json_get_text(entry, copies[i]);
        AUTO_BUF content = {0};

        if (path)
            book_check_file(ledger, path, json_get_text(entry, "sha256"), &content);
    }
}

int ledger_verify(struct book *ledger)
{
    json_t *entry;
    size_t i;

    if (!book_is_ledger(ledger->document))
        return error_set(&ledger->session->error, "%s is a freeze manifest, not a ledger",
                         ledger->path);
    ledger->entries = json_object();
    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(ledger->document, lists[list]), i, entry)
            check_entry(ledger, entry);
    return check_history(ledger) < 0 ? -1 : book_verdict(ledger);
}

int ledger_open(struct book *out, struct session *session, const char *path)
{
    json_auto_t *blank =
        json_pack("{ss s[] s[]}", "kind", "tako.identities@v1", lists[0], lists[1]);

    return book_open(out, session, path, blank) < 0 ? -1 : ledger_verify(out);
}

int ledger_add(struct book *ledger, const char *id, const char *digest, const char *path)
{
    struct error *error = &ledger->session->error;
    json_t *entry = json_object_get(ledger->entries, id);

    if (json_object_get(entry, "retiredBecause"))
        return error_set(error, "%s is retired, and can never be used again", id);
    if (entry && !member_is(entry, "sha256", digest))
        return error_set(error, "%s is occupied by other bytes, in %s", id,
                         json_get_text(entry, "public"));
    if (entry)
        return 0;
    if (!(entry = json_pack("{ss ss ss}", "id", id, "sha256", digest, "public", path)))
        return error_set(error, "an identity must be UTF-8");
    json_array_append_new(json_object_get(ledger->document, lists[0]), entry);
    json_object_set(ledger->entries, id, entry);
    return 1;
}
