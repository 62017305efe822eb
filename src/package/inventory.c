#include "package/inventory.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

enum {
    MAX_FILES = 1024,
    MAX_PATH = 240,
    MAX_FOLDER_PATH = 1024, /* for empty ones; it bounds the descriptors that a walk holds */
    OPEN_FOLDER = O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC,
};

int inventory_check_path(struct str path, struct error *error)
{
    static const char allowed[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789._-/";

    if (path.len > MAX_PATH)
        return error_set(error, "the path %.240s... is longer than the limit of %d", path.ptr,
                         MAX_PATH);
    if (strspn(path.ptr, allowed) != path.len)
        return error_set(error, "the path %s may hold only letters, digits and . _ - /", path.ptr);
    for (const char *at = path.ptr; at <= path.ptr + path.len; at++) {
        size_t len = strcspn(at, "/");

        if (len <= 2 && strspn(at, ".") == len)
            return error_set(error, "the path %s must be relative, with no empty, . or .. part",
                             path.ptr);
        at += len;
    }
    return 0;
}

static int add_file(struct inventory *out, const struct buf *path, const struct stat *status,
                    struct error *error)
{
    if (S_ISLNK(status->st_mode))
        return error_set(error, "%s is a symbolic link", path->ptr);
    if (!S_ISREG(status->st_mode))
        return error_set(error, "%s is a device, a socket or a pipe", path->ptr);
    if (status->st_mode & 0111)
        return error_set(error, "%s is executable; clear that with chmod a-x", path->ptr);
    if (out->count > MAX_FILES)
        return error_set(error, "there are more files than the limit of %d", MAX_FILES);
    out->entries[out->count++] = (struct entry){xstrdup(path->ptr), .status = *status};
    return inventory_check_path(buf_str(path), error);
}

DEFINE_CLEANUP(DIR, closedir)

static int walk(struct inventory *out, int parent, const char *name, struct buf *path,
                struct error *error)
{
    int fd = openat(parent, name, OPEN_FOLDER);
    size_t len = path->len;

    if (fd < 0)
        return error_errno(error, "cannot read %s", len ? path->ptr : "the folder");

    CLEANUP(closedir_pointer) DIR *folder = fdopendir(fd);
    if (!folder)
        abort(); /* out of memory */
    for (struct dirent *item; errno = 0, (item = readdir(folder)); buf_truncate(path, len)) {
        struct stat status;

        if (streq(item->d_name, ".") || streq(item->d_name, ".."))
            continue;
        buf_printf(path, "%s%s", len ? "/" : "", item->d_name);
        if (path->len > MAX_FOLDER_PATH)
            return inventory_check_path(buf_str(path), error);
        if (fstatat(fd, item->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
            return error_errno(error, "cannot read %s", path->ptr);
        if ((S_ISDIR(status.st_mode) ? walk(out, fd, item->d_name, path, error)
                                     : add_file(out, path, &status, error)) < 0)
            return -1;
    }
    return errno ? error_errno(error, "cannot list %s", len ? path->ptr : "the folder") : 0;
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const struct entry *)a)->path, ((const struct entry *)b)->path);
}

int inventory_take(struct inventory *out, const char *path, struct error *error)
{
    AUTO_FREE char *root = xstrdup(path);
    AUTO_BUF at = {0};
    struct stat status;

    /* A final slash would follow a link. */
    for (size_t len = strlen(root); len > 1 && root[len - 1] == '/'; len--)
        root[len - 1] = '\0';
    if (lstat(root, &status) == 0 && S_ISLNK(status.st_mode))
        return error_set(error, "it is a symbolic link; name the folder itself");
    if ((out->root = open(root, OPEN_FOLDER)) < 0)
        return error_errno(error, "cannot open it as a package folder");
    out->entries = xrealloc(NULL, MAX_FILES + 1, sizeof *out->entries);
    if (walk(out, out->root, ".", &at, error) < 0)
        return -1;
    qsort(out->entries, out->count, sizeof *out->entries, by_path);
    return 0;
}

int inventory_unpack(struct inventory *out, const json_t *files, struct error *error)
{
    AUTO_BUF path = {0};
    const char *name;
    json_t *text;

    out->entries = xrealloc(NULL, MAX_FILES + 1, sizeof *out->entries);
    json_object_foreach((json_t *)files, name, text) {
        buf_truncate(&path, 0);
        buf_puts(&path, name);
        if (add_file(out, &path, &(struct stat){.st_mode = S_IFREG}, error) < 0)
            return -1;
        out->entries[out->count - 1].content = json_str(text);
    }
    qsort(out->entries, out->count, sizeof *out->entries, by_path);
    return 0;
}

json_t *inventory_pack(const struct inventory *inventory, size_t max, struct error *error)
{
    json_auto_t *files = json_object();
    AUTO_BUF text = {0};

    for (size_t i = 0; i < inventory->count; i++) {
        if (inventory_read(&text, inventory, &inventory->entries[i], max, error) < 0)
            return NULL;
        json_object_set_new(files, inventory->entries[i].path,
                            json_stringn(buf_str(&text).ptr, text.len));
    }
    return TAKE(files);
}

const struct entry *inventory_find(const struct inventory *inventory, const char *path)
{
    return bsearch(&(struct entry){.path = (char *)path}, inventory->entries, inventory->count,
                   sizeof(struct entry), by_path);
}

static int open_below(int folder, const char *path)
{
    const char *slash = strchr(path, '/');

    if (!slash)
        return openat(folder, path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    AUTO_FREE char *name = xstrndup(path, (size_t)(slash - path));
    AUTO_FD inner = openat(folder, name, OPEN_FOLDER);
    return inner < 0 ? -1 : open_below(inner, slash + 1);
}

static int check_unmoved(int fd, const struct entry *entry, struct error *error)
{
    const struct stat *was = &entry->status;
    struct stat now;

    if (fd < 0 || fstat(fd, &now) < 0)
        return error_errno(error, "cannot read %s", entry->path);
    if (now.st_dev != was->st_dev || now.st_ino != was->st_ino || now.st_size != was->st_size ||
        now.st_mode != was->st_mode || now.st_mtim.tv_sec != was->st_mtim.tv_sec ||
        now.st_mtim.tv_nsec != was->st_mtim.tv_nsec)
        return error_set(error, "%s changed while the package was read", entry->path);
    return 0;
}

int inventory_read(struct buf *out, const struct inventory *inventory, const struct entry *entry,
                   size_t max, struct error *error)
{
    buf_truncate(out, 0);
    if (entry->content.len > max)
        return error_set(error, "%s is larger than the limit of %zu bytes", entry->path, max);
    if (entry->content.ptr) {
        buf_put(out, entry->content);
        return 0;
    }

    AUTO_FD fd = open_below(inventory->root, entry->path);
    if (check_unmoved(fd, entry, error) < 0 || file_read_fd(out, fd, entry->path, max, error) < 0)
        return -1;
    return check_unmoved(fd, entry, error);
}

void inventory_free(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->count; i++)
        free(inventory->entries[i].path);
    free(inventory->entries);
    close_pointer(&inventory->root);
}
