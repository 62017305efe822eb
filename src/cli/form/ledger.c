#include "cli/form/ledger.h"

#include "cli/form/files.h"
#include "cli/form/history.h"
#include "cli/output.h"
#include "package/package.h"

#include <unistd.h>

static const char *const lists[] = {"identities", "retired"};

static int check_shape(const json_t *document, const char *path, struct error *error)
{
    struct str text = embedded_find(form_files, "src/cli/form/shapes.json");
    CLEANUP(schema_free_pointer) struct schema *schema = schema_built_in(text);
    struct violation violation;

    if (schema_validate(schema, document, &violation))
        return 0;
    return error_set(error, "%s: %s %s", path, *violation.pointer ? violation.pointer : "it",
                     violation.message);
}

int book_open(struct book *out, struct session *session, const char *path, const json_t *blank)
{
    const char *root = flag_value(session, "root");

    *out = (struct book){.session = session, .path = path, .folder = folder_of(path)};
    if (!(out->root = realpath(root ? root : out->folder, NULL)))
        return error_errno(&session->error, "cannot find %s", root ? root : out->folder);
    if ((out->lock = folder_hold(out->folder, &session->error)) < 0)
        return -1;
    out->with_history = !flag_given(session, "no-history") && history_exists(out->folder);
    out->document =
        blank && !path_exists(path) ? json_deep_copy(blank) : data_read(path, &session->error);
    return out->document ? check_shape(out->document, path, &session->error) : -1;
}

int book_save(struct book *book)
{
    AUTO_BUF text = {0};

    if (check_shape(book->document, book->path, &book->session->error) < 0)
        return -1;
    data_put(&text, book->document);
    return public_write(book->path, buf_str(&text), false, &book->session->error);
}

void book_close(struct book *book)
{
    if (book->lock > 0)
        close(book->lock);
    free(book->folder);
    free(book->root);
    json_decref(book->document);
    json_decref(book->entries);
}

bool book_is_ledger(const json_t *document)
{
    return json_object_get(document, "identities");
}

void book_fault(struct book *book, const char *format, ...)
{
    AUTO_BUF text = {0};
    va_list args;

    va_start(args, format);
    text_format_safe(&text, format, args);
    va_end(args);
    note(STYLE_PLAIN, "%s: %s", book->path, text.ptr);
    book->faults++;
}

int book_verdict(struct book *book)
{
    if (!book->faults)
        return 0;
    error_set(&book->session->error, "%s has %zu fault%s", book->path, book->faults,
              book->faults == 1 ? "" : "s");
    return hint(book->session, "restore what was recorded, and give new content a new identity");
}

/* A package's is its packageDigest. */
static int digest_of(struct digest *out, struct buf *content, const char *path, struct error *error)
{
    AUTO_PACKAGE *package = is_folder(path) ? package_load(path, error) : NULL;

    if (is_folder(path) ? !package : bytes_read(content, path, error) < 0)
        return -1;
    *out = package ? package->digest : digest_bytes(buf_str(content));
    return 0;
}

static const char *inside(const struct book *book, const char *real)
{
    const char *rest = after_prefix(real, streq(book->root, "/") ? "" : book->root);

    return rest && *rest == '/' ? rest + 1 : NULL;
}

bool book_check_file(struct book *book, const char *path, const char *digest, struct buf *content)
{
    AUTO_FREE char *full = xasprintf("%s/%s", book->root, path);
    AUTO_FREE char *real = realpath(full, NULL);
    size_t before = book->faults;
    struct digest found;
    struct error error;

    if (!real) {
        book_fault(book, "%s is missing", path);
    } else if (!inside(book, real) || !streq(inside(book, real), path)) {
        book_fault(book, "%s must be a plain path inside the root, through no link", path);
    } else if (digest_of(&found, content, real, &error) < 0) {
        book_fault(book, "%s", error.message);
    } else if (!streq(found.text, digest)) {
        text_normalise(content);
        book_fault(book, "%s has other bytes than were recorded%s", path,
                   streq(digest_bytes(buf_str(content)).text, digest)
                       ? ": its line ends or BOM have changed; mark it -text in .gitattributes"
                       : "");
    }
    return book->faults == before;
}

const char *book_locate(struct book *book, const char *file, struct digest *digest)
{
    struct error *error = &book->session->error;
    AUTO_FREE char *real = realpath(file, NULL);
    AUTO_BUF content = {0};

    if (digest_of(digest, &content, file, error) < 0)
        return NULL;

    const char *path = real ? inside(book, real) : NULL;
    if (path && is_utf8(str_of(path)))
        return session_keep(book->session, path);
    error_set(error, "%s must be inside %s, and have a name in UTF-8", file, book->root);
    return NULL;
}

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
    AUTO_BUF text = {0};
    struct error error;
    json_t *entry;
    size_t i;

    buf_put(&text, content);
    text_normalise(&text);

    json_auto_t *document = json_parse(buf_str(&text), 0, &error);
    if (content.ptr && !document)
        note(STYLE_YELLOW, "%s: commit %.12s is passed over: %s", path, commit, error.message);
    for (size_t list = 0; list < COUNT(lists); list++)
        json_array_foreach(json_object_get(document, lists[list]), i, entry)
            check_past_entry(past, entry, commit);
}

static int check_history(struct book *ledger)
{
    struct error *error = &ledger->session->error;
    json_auto_t *commits = history_commits(ledger->path, error);
    json_auto_t *own = json_pack("[o]", json_string_nocheck(basename(ledger->path)));
    json_auto_t *seen = json_object(), *retired = json_object();
    struct past past = {ledger, seen, retired};

    ledger->with_history = json_array_size(commits) > 0;
    return commits ? history_read(ledger->folder, commits, own, check_past, &past, error) : -1;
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
    return ledger->with_history && check_history(ledger) < 0 ? -1 : book_verdict(ledger);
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
