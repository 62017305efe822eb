#include "base/file.h"
#include "base/thread.h"
#include "json_check.h"
#include "targets/blobs.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static char folder[] = "/tmp/tako-file-XXXXXX";
static void (*_Atomic before_sync)(void);
static atomic_int syncs;

int fsync(int fd)
{
    void (*hook)(void) = atomic_exchange(&before_sync, NULL);

    if (hook)
        hook();
    syncs++;
    return (int)syscall(SYS_fsync, fd);
}

static int enter_folder(void **state)
{
    (void)state;
    umask(022);
    return mkdtemp(folder) ? chdir(folder) : -1;
}

static int remove_folder(void **state)
{
    (void)state;
    return folder_empty(folder) || rmdir(folder);
}

static mode_t mode_of(const char *path)
{
    struct stat status;

    assert_int_equal(lstat(path, &status), 0);
    return status.st_mode & 0777;
}

TEST(a_stale_draft_does_not_lend_its_mode)
{
    struct error error;

    assert_int_equal(public_write("key.tmp", STR("stale"), false, &error), 0);
    assert_int_equal(file_replace("key", STR("secret"), &error), 0);
    assert_int_equal(mode_of("key"), 0600);
    assert_false(path_exists("key.tmp"));
}

TEST(a_public_file_is_in_public_folders)
{
    struct error error;

    assert_int_equal(public_write("a/b/page", STR(""), false, &error), 0);
    assert_int_equal(public_write("a/b/script", STR(""), true, &error), 0);
    assert_int_equal(mode_of("a"), 0755);
    assert_int_equal(mode_of("a/b/page"), 0644);
    assert_int_equal(mode_of("a/b/script"), 0755);
}

TEST(a_file_is_read_in_pieces_or_up_to_its_limit)
{
    AUTO_BUF text = {0};
    struct error error;

    assert_int_equal(file_replace("five", STR("12345"), &error), 0);
    AUTO_FD fd = open("five", O_RDONLY);
    assert_int_equal(file_read_some(&text, fd, 3), 0);
    assert_string_equal(text.ptr, "123");
    assert_int_equal(file_read_some(&text, fd, 3), 0);
    assert_int_equal(file_read(&text, "five", 5, &error), 0);
    assert_int_equal(file_read(&text, "five", SIZE_MAX, &error), 0);
    assert_string_equal(text.ptr, "123451234512345");
    assert_int_equal(file_read(&text, "five", 4, &error), -1);
    assert_string_equal(error.message, "five is larger than the limit of 4 bytes");
}

static pthread_t rival;
static atomic_bool rival_has_folder, rival_was_early;

static void *create_too(void *unused)
{
    struct error error;

    rival_has_folder = folder_create("shared", &error) == 0;
    return unused;
}

static void start_rival(void)
{
    rival = thread_start("rival", create_too, NULL);
    usleep(100000);
    rival_was_early = rival_has_folder;
}

TEST(no_thread_gets_a_folder_before_it_is_synced)
{
    struct error error;

    before_sync = start_rival;
    assert_int_equal(folder_create("shared", &error), 0);
    pthread_join(rival, NULL);
    assert_false(rival_was_early);
    assert_true(rival_has_folder);
}

static struct blobs *blobs;
static int syncs_of_answer;

static void ask_for_blob(void)
{
    int before = syncs;

    assert_int_equal(blob_exists(blobs, "kind/b", &(struct error){0}), 1);
    syncs_of_answer = syncs - before;
}

static void put_blob(const char *name, void (*hook)(void))
{
    struct error error;
    CLEANUP(draft_free_pointer) struct draft *draft = draft_begin(blobs, &error);

    before_sync = hook;
    assert_int_equal(draft_commit(draft, name, &error), 0);
}

TEST(a_blob_exists_only_once_its_name_is_synced)
{
    blobs = blobs_open("data", &(struct error){0});
    put_blob("kind/a", NULL);
    put_blob("kind/b", ask_for_blob);
    assert_int_equal(syncs_of_answer, 1);
    ask_for_blob();
    assert_int_equal(syncs_of_answer, 0);
    blobs_close(blobs);
}

TEST(a_long_path_is_cut_between_characters_and_leaves_the_cause)
{
    for (int shift = 0; shift < 3; shift++) {
        AUTO_BUF path = {0};
        AUTO_BUF text = {0};
        struct error error;

        buf_add(&path, "abc", (size_t)shift);
        while (path.len < 2000)
            buf_puts(&path, "たこたこたこたこ/");
        assert_int_equal(file_read(&text, path.ptr, 1, &error), -1);
        assert_true(is_utf8(str_of(error.message)));
        assert_string_equal(strstr(error.message, "..."), "...: No such file or directory");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_stale_draft_does_not_lend_its_mode),
        cmocka_unit_test(a_public_file_is_in_public_folders),
        cmocka_unit_test(a_file_is_read_in_pieces_or_up_to_its_limit),
        cmocka_unit_test(no_thread_gets_a_folder_before_it_is_synced),
        cmocka_unit_test(a_blob_exists_only_once_its_name_is_synced),
        cmocka_unit_test(a_long_path_is_cut_between_characters_and_leaves_the_cause),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
