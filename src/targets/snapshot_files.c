#include "targets/snapshots.h"

#include "base/file.h"
#include "targets/file_batch.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    MAX_SNAPSHOT_BYTES = 1 << 20
};

static char *path_of(const struct snapshots *snapshots, const struct snapshot_id *id,
                     int64_t generation, const char *suffix)
{
    return xasprintf("%s/%s.%" PRId64 "%s", snapshots->folder, id->uid, generation, suffix);
}

static int write_file(const struct snapshots *snapshots, const struct snapshot_id *id,
                      struct str content, struct error *error)
{
    AUTO_FREE char *path = path_of(snapshots, id, id->generation, "");

    return file_replace_together(snapshots->folder, path, content, error);
}

static int read_file(const struct snapshots *snapshots, const struct snapshot_id *id,
                     struct buf *content, struct error *error)
{
    AUTO_FREE char *path = path_of(snapshots, id, id->generation, "");

    if (file_read(content, path, MAX_SNAPSHOT_BYTES, error) == 0)
        return 1;
    return errno == ENOENT ? 0 : -1;
}

static int remove_files(const struct snapshots *snapshots, const struct snapshot_id *id,
                        int64_t first, struct error *error)
{
    /* A kill may leave a draft. */
    static const char *const suffixes[] = {"", ".tmp"};

    for (int64_t generation = first; generation <= id->generation; generation++) {
        for (size_t i = 0; i < COUNT(suffixes); i++) {
            AUTO_FREE char *path = path_of(snapshots, id, generation, suffixes[i]);

            if ((unlink(path) < 0 && errno != ENOENT) || access(path, F_OK) == 0)
                return error_errno(error, "cannot remove %s", path);
        }
    }
    return first > id->generation ? 0 : folder_sync(snapshots->folder, error);
}

/* A write may have ended between naming the file and syncing the name. */
static int sync_names(const struct snapshots *snapshots, struct error *error)
{
    return folder_sync(snapshots->folder, error);
}

struct snapshots snapshots_in_folder(const char *folder)
{
    return (struct snapshots){write_file, read_file, remove_files, sync_names, .folder = folder};
}
