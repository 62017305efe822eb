/* `tako ledger ...`. */
#include "cli/form/files.h"
#include "cli/form/line.h"
#include "cli/output.h"

static int open_ledger(struct book *ledger, struct session *session)
{
    return ledger_open(ledger, session, flag_value(session, "ledger") ?: LEDGER_FILE);
}

/* The identity that a package, a descriptor or a schema gives itself; to be freed. */
static char *own_identity(const struct book *ledger, const char *file)
{
    struct error *error = &ledger->session->error;
    AUTO_CONTRACT package = {0};
    AUTO_CONTRACT below = {0};

    if (!is_folder(file)) {
        json_auto_t *document = data_read(file, error);
        const char *id = json_get_text(document, json_object_get(document, "url") ? "url" : "$id");

        if (document && !id)
            error_set(error, "%s names no identity", file);
        if (!id)
            hint(ledger->session, "give its identity with --id");
        return id ? xstrdup(id) : NULL;
    }
    if (contract_load(&package, file, error) < 0)
        return NULL;

    /* An identity is for good, so this is the last moment to ask whether its version is right. */
    AUTO_FREE char *id = line_package_id(&package);
    return json_object_get(ledger->entries, id) || line_check(&below, ledger, &package) == 0
               ? TAKE(id)
               : NULL;
}

/* Saving the ledger would change what it had just recorded, and it would never verify again. */
static bool holds_ledger(const struct book *ledger, const char *file)
{
    return folder_contains(file, ledger->folder) || folder_contains(file, ledger->path);
}

static int run_record(struct session *session)
{
    const char *file = session->args[0], *id = flag_value(session, "id"), *path;
    AUTO_BOOK ledger = {0};
    struct digest digest;

    if (open_ledger(&ledger, session) < 0 || !(path = book_locate(&ledger, file, &digest)))
        return -1;
    if (holds_ledger(&ledger, file))
        return error_set(&session->error, "%s cannot record itself, or a folder that it is in",
                         ledger.path);

    AUTO_FREE char *own = id ? NULL : own_identity(&ledger, file);
    if (!(id = id ? id : own))
        return -1;

    int added = ledger_add(&ledger, id, digest.text, path);
    if (added < 0 || (added && book_save(&ledger) < 0))
        return -1;
    report(session, json_object_get(ledger.entries, id),
           added ? "Recorded %s." : "%s is recorded already.", id);
    return 0;
}

const struct command command_ledger_record = {
    .name = "ledger record",
    .arguments = "PATH",
    .summary = "Bind an identity to the bytes of a file or a package, for good",
    .description = "A package's version must move as far as `tako form diff` demands, from the "
                   "nearest that are recorded. With --id, no step is checked.",
    .flags = FLAGS({"id", 0, "ID", "the identity, if not its FormRef, url or $id", false},
                   FLAG_LEDGER, FLAG_ROOT, FLAG_NO_HISTORY),
    .examples = EXAMPLES({"A package", "tako ledger record releases/note-1.0.0"}),
    .run = run_record,
};

/* Whether there was such an identity in use. */
static bool retire(struct book *ledger, const char *id, json_t *reason)
{
    json_t *entry = json_object_get(ledger->entries, id);
    json_t *in_use = json_object_get(ledger->document, "identities");

    for (size_t i = 0; i < json_array_size(in_use); i++) {
        if (json_array_get(in_use, i) != entry)
            continue;
        json_object_set(entry, "retiredBecause", reason);
        json_array_append(json_object_get(ledger->document, "retired"), entry);
        json_array_remove(in_use, i);
        return true;
    }
    return false;
}

static int run_retire(struct session *session)
{
    const char *id = session->args[0], *because = flag_value(session, "because");
    json_auto_t *reason = because && *because ? json_string(because) : NULL;
    AUTO_BOOK ledger = {0};

    if (!reason)
        return error_set(&session->error, "--because must say why");
    if (open_ledger(&ledger, session) < 0)
        return -1;

    json_t *entry = json_object_get(ledger.entries, id);
    if (!entry)
        return error_set(&session->error, "%s is not in %s", id, ledger.path);

    /* A Form's URL stands for all that `tako form publish` recorded under it. */
    AUTO_FREE char *descriptor = line_part_id(id, PUBLISHED_DESCRIPTOR_FILE);
    AUTO_FREE char *specification = line_part_id(id, SPECIFICATION_FILE);
    bool changed = retire(&ledger, id, reason);
    changed |= retire(&ledger, descriptor, reason);
    changed |= retire(&ledger, specification, reason);
    if (changed && book_save(&ledger) < 0)
        return -1;
    report(session, entry,
           changed ? "%s is retired. Its bytes stay."
                   : "%s is retired already, and keeps its first reason.",
           id);
    return 0;
}

const struct command command_ledger_retire = {
    .name = "ledger retire",
    .arguments = "ID",
    .summary = "Withdraw an identity, which keeps its bytes and is never used again",
    .flags = FLAGS({"because", 0, "TEXT", "the reason; required", false}, FLAG_LEDGER, FLAG_ROOT,
                   FLAG_NO_HISTORY),
    .examples = EXAMPLES({"A published version",
                          "tako ledger retire https://forms.example.com/note/0.1.0/ --because "
                          "'loses text'"}),
    .run = run_retire,
};

static int run_freeze(struct session *session)
{
    json_auto_t *blank =
        json_pack("{ss s[] s[]}", "kind", "tako.freeze@v1", "normativeProse", "machineRoots");
    json_auto_t *seen = json_object();
    AUTO_BOOK manifest = {0};

    if (book_open(&manifest, session, session->args[0], blank) < 0)
        return -1;
    if (path_exists(manifest.path))
        return error_set(&session->error, "%s exists, and a freeze never changes", manifest.path);
    for (char **file = session->args + 1; *file; file++) {
        struct digest digest;

        if (is_folder(*file))
            return error_set(&session->error, "%s is a folder", *file);

        const char *path = book_locate(&manifest, *file, &digest);
        if (!path)
            return -1;

        bool prose = ends_with(path, ".md");
        if (set_add(seen, str_of(path)))
            json_array_append_new(
                json_object_get(manifest.document, prose ? "normativeProse" : "machineRoots"),
                json_pack("{ss ss}", "path", path, "sha256", digest.text));
    }
    if (freeze_verify(&manifest) < 0 || book_save(&manifest) < 0)
        return -1;
    report(session, manifest.document, "Wrote %s. Commit it together with its files.",
           manifest.path);
    return 0;
}

const struct command command_ledger_freeze = {
    .name = "ledger freeze",
    .arguments = "MANIFEST FILE...",
    .summary = "Write a manifest that fixes a set of files as they are",
    .flags = FLAGS(FLAG_ROOT, FLAG_NO_HISTORY),
    .examples = EXAMPLES({"A specification", "tako ledger freeze v1.freeze.json spec/*"}),
    .run = run_freeze,
};

static int run_verify(struct session *session)
{
    const char *path = session->arg_count ? session->args[0] : LEDGER_FILE;
    AUTO_BOOK book = {0};

    if (book_open(&book, session, path, NULL) < 0 ||
        (book_is_ledger(book.document) ? ledger_verify(&book) : freeze_verify(&book)) < 0)
        return -1;

    json_auto_t *result = json_pack("{sb sb}", "verified", true, "history", book.added_in != NULL);
    report(session, result, "%s matches its files%s.", path,
           book.added_in ? " and its git history" : "; no git history was checked");
    return 0;
}

const struct command command_ledger_verify = {
    .name = "ledger verify",
    .arguments = "[FILE]",
    .summary = "Check a ledger or a freeze manifest against its files and git history",
    .flags = FLAGS(FLAG_ROOT, FLAG_NO_HISTORY),
    .examples = EXAMPLES({"ledger.json, as in CI", "tako ledger verify"},
                         {"A manifest", "tako ledger verify spec/v1.freeze.json --root ."}),
    .run = run_verify,
};
