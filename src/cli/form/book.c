#include "cli/form/book.h"

#include "cli/form/files.h"
#include "cli/form/history.h"
#include "cli/output.h"
#include "package/package.h"

#include <unistd.h>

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
    out->top = flag_given(session, "no-history") ? NULL : history_top(out->folder);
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
    free(book->top);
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

/* The way from a folder down to what is below it, or NULL. Both are real paths. */
static const char *inside(const char *folder, const char *real)
{
    const char *rest = after_prefix(real, streq(folder, "/") ? "" : folder);

    return rest && *rest == '/' ? rest + 1 : NULL;
}

const char *book_path_to(const struct book *book, const char *real)
{
    return inside(book->root, real);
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
    } else if (!streq(book_path_to(book, real) ?: "", path)) {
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

    const char *path = real ? book_path_to(book, real) : NULL;
    if (path && is_utf8(str_of(path)))
        return session_keep(book->session, path);
    error_set(error, "%s must be inside %s, and have a name in UTF-8", file, book->root);
    return NULL;
}

/* The search for the paths that a book has had. */
struct lineage {
    struct book *book;
    book_continues *continues;
    json_t *seen; /* "COMMIT:PATH" of each last version that was followed */
    json_t *versions;
};

static void keep_document(const char *commit, const char *path, struct str content, void *out)
{
    struct error ignored;

    (void)commit;
    *(json_t **)out = data_parse(content, path, &ignored);
}

/* `out` is NULL if that version is no document. */
static int read_version(json_t **out, struct book *book, json_t *version)
{
    json_auto_t *versions = json_pack("[O]", version);

    return history_read(book->top, versions, keep_document, out, &book->session->error);
}

static int add_versions(struct lineage *lineage, const char *from, const char *path);

/* Of the files that it was moved from, in the commit of its first version. */
static int add_forerunners(struct lineage *lineage, json_t *version)
{
    struct book *book = lineage->book;
    json_auto_t *first = NULL;
    json_auto_t *deleted =
        history_deleted(book->top, json_get_text(version, "commit"),
                        json_get_text(book->document, "kind"), &book->session->error);
    json_t *last;
    size_t i;

    if (!deleted || (json_array_size(deleted) && read_version(&first, book, version) < 0))
        return -1;
    json_array_foreach(deleted, i, last) {
        const char *commit = json_get_text(last, "commit"), *path = json_get_text(last, "path");
        AUTO_FREE char *name = xasprintf("%s:%s", commit, path);
        json_auto_t *earlier = NULL;

        if (read_version(&earlier, book, last) < 0)
            return -1;
        if (earlier && lineage->continues(first, earlier) && set_add(lineage->seen, str_of(name)) &&
            add_versions(lineage, commit, path) < 0)
            return -1;
    }
    return 0;
}

static int add_versions(struct lineage *lineage, const char *from, const char *path)
{
    struct book *book = lineage->book;
    json_auto_t *versions = history_versions(book->top, from, path, &book->session->error);
    json_t *first = json_array_get(versions, 0);

    if (!versions || (first && add_forerunners(lineage, first) < 0))
        return -1;
    /* The path that it has now is the last to come here. */
    if (first)
        book->added_in = session_keep(book->session, json_get_text(first, "commit"));
    return json_array_extend(lineage->versions, versions);
}

json_t *book_versions(struct book *book, book_continues *continues)
{
    json_auto_t *seen = json_object(), *versions = json_array();
    struct lineage lineage = {book, continues, seen, versions};
    AUTO_FREE char *folder = realpath(book->folder, NULL);
    AUTO_FREE char *real = path_from(folder ?: book->folder, basename(book->path));

    if (book->top && (history_check_whole(book->top, book->path, &book->session->error) < 0 ||
                      add_versions(&lineage, "HEAD", inside(book->top, real) ?: real) < 0))
        return NULL;
    return TAKE(versions);
}
