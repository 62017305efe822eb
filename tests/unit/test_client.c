/* The parts of libtako that need no Host. */
#include "base/file.h"
#include "client/intent.h"
#include "client/journal.h"
#include "client/segment.h"

#include <glob.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

#define UNUSED __attribute__((unused))
#define KEY "0123456789abcdef"

static tako_client *new_client(void)
{
    tako_client *client = NULL;

    assert_int_equal(
        tako_client_new(&client, &(tako_client_options){TAKO_INIT, .host = "https://localhost:1"},
                        NULL),
        0);
    return client;
}

static void origins_compare_as_strings(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"HTTPS://Example.COM:443/a", "https://example.com"},
        {"https://example.com:08443", "https://example.com:8443"},
        {"https://[::1]:8443/", "https://[::1]:8443"},
        {"https://example.com:65536", "none"},
        {"https://example.com@other.example", "none"},
        {"http://example.com", "none"},
    };

    for (size_t i = 0; i < COUNT(cases); i++) {
        AUTO_FREE char *origin = origin_of(cases[i][0]);

        assert_string_equal(origin ? origin : "none", cases[i][1]);
    }
}

static void a_request_cannot_leave_the_origin_or_add_a_header(UNUSED void **state)
{
    const tako_request requests[] = {
        {TAKO_INIT, .target = "@other.example/"},
        {TAKO_INIT, .target = ".other.example/"},
        {TAKO_INIT, .target = "/", .method = "GET / HTTP/1.1\r\nA:"},
        {TAKO_INIT, .target = "/", .headers = (const char *[]){"A: b\r\nC: d", NULL}},
        {.target = "/"},
    };
    tako_client *client = new_client();
    tako_response *response = NULL;

    for (size_t i = 0; i < COUNT(requests); i++)
        assert_int_equal(tako_request_run(&response, client, &requests[i], NULL), TAKO_EINVALID);
    tako_client_cancel(client);
    tako_request_run(&response, client, &(tako_request){TAKO_INIT, .target = "/"}, NULL);
    assert_int_equal(response->error.code, TAKO_ECANCELED);
    assert_false(response->sent);
    tako_response_free(response);
    tako_client_free(client);
}

static int64_t last_due;
static size_t rung;

static void ring_in_order(struct timer *timer)
{
    assert_true(timer->due >= last_due);
    last_due = timer->due;
    rung++;
}

static void timers_ring_in_order(UNUSED void **state)
{
    struct timer timers[1000];
    tako_client *client = new_client();
    unsigned seed = 1;

    for (size_t i = 0; i < COUNT(timers); i++) {
        timers[i].ring = ring_in_order;
        loop_schedule(client, &timers[i], rand_r(&seed) % 100000);
    }
    tako_client_free(client);
    assert_int_equal(rung, COUNT(timers));
}

static void an_intent_holds_no_private_input(UNUSED void **state)
{
    json_auto_t *spec = json_pack("{si}", "a", 1), *inputs = json_pack("{ss}", "name", "marker");
    tako_change change = {TAKO_INIT,       .action = TAKO_UPDATE, .uid = "u",
                          .generation = 7, .spec = spec,          .private_inputs = inputs};
    json_auto_t *record = intent_encode(&change, NULL);
    AUTO_FREE char *text = tako_json_write(record);
    tako_intent intent;

    assert_null(strstr(text, "marker"));
    assert_true(intent_decode(&intent, record));
    assert_true(intent.had_private_inputs && json_same(intent.change.spec, spec));
    assert_int_equal(intent.change.generation, 7);
    change.uid = "../u";
    assert_null(intent_encode(&change, NULL));
}

static size_t count_lines(const char *path)
{
    json_auto_t *lines = json_array();
    struct segment *segment = NULL;
    struct error error;

    assert_int_equal(segment_take(&segment, lines, path, false, &error), 0);
    assert_non_null(segment);
    segment_add(segment, json_array_size(lines) ? json_array_get(lines, 0) : json_null());
    assert_int_equal(segment_write(segment, false, &error), 0);
    segment_close(segment);
    return json_array_size(lines);
}

/* Cut anywhere, a segment gives its whole lines, and takes another after them. */
static void a_torn_segment_keeps_its_whole_lines(void **folder)
{
    json_auto_t *line = json_pack("{ss}", "text", "a\nb");
    struct error error;

    for (size_t cut = 0, size = 1; cut < size; cut++) {
        struct segment *segment = segment_create(*folder, ".intents", &error);
        AUTO_FREE char *path = xstrdup(segment->path);

        for (int i = 0; i < 3; i++)
            segment_add(segment, line);
        assert_int_equal(segment_write(segment, false, &error), 0);
        size = segment->size;
        segment_close(segment);
        assert_int_equal(truncate(path, (off_t)cut), 0);
        assert_int_equal(count_lines(path), (cut + 1) / (size / 3));
        assert_int_equal(count_lines(path), (cut + 1) / (size / 3) + 1);
        unlink(path);
    }
}

static void a_batch_that_fails_to_be_written_is_not_found_later(void **folder)
{
    json_auto_t *line = json_pack("{ss}", "key", KEY);
    struct error error;
    struct segment *segment = segment_create(*folder, ".intents", &error);
    AUTO_FREE char *path = xstrdup(segment->path);
    struct rlimit usual;

    segment_add(segment, line);
    assert_int_equal(segment_write(segment, true, &error), 0);
    for (int i = 0; i < 10; i++)
        segment_add(segment, line);
    signal(SIGXFSZ, SIG_IGN);
    getrlimit(RLIMIT_FSIZE, &usual);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4 * segment->size, usual.rlim_max});

    int result = segment_write(segment, true, &error);
    setrlimit(RLIMIT_FSIZE, &usual);
    segment_close(segment);
    assert_int_equal(result, -1);
    assert_int_equal(count_lines(path), 1);
    unlink(path);
}

/* A client that believes it has met a Host, and that sends nothing. */
static tako_client *offline_client(void)
{
    tako_client *client = new_client();

    client->discovery =
        (tako_discovery){.base_url = "https://localhost:1", .base_path = "", .json = json_object()};
    tako_client_cancel(client);
    return client;
}

static void a_kept_intent_stays_until_it_is_forgotten(void **folder)
{
    tako_change change = {TAKO_INIT, .action = TAKO_DELETE, .uid = "u", .key = KEY, .keep = true};
    json_auto_t *record = intent_encode(&change, NULL);
    tako_client *client = offline_client();

    assert_int_equal(tako_journal_open(client, *folder, NULL), 0);
    journal_add(client->journal, record);
    assert_int_equal(journal_sync(client->journal, NULL), 0);
    journal_accepted(client->journal, KEY, &(tako_operation){.id = "o", .resource_uid = "u"}, true);
    tako_client_free(client);

    client = offline_client();
    assert_int_equal(tako_journal_open(client, *folder, NULL), 0);

    const tako_intent *intent = tako_journal_next(client, NULL);
    assert_true(intent && intent->ended && streq(intent->operation_id, "o"));
    tako_journal_forget(client, KEY);
    assert_null(tako_journal_next(client, NULL));
    tako_client_free(client);
}

static void a_long_lived_journal_starts_over(void **folder)
{
    json_auto_t *spec = json_pack("{so}", "text", json_sprintf("%600000s", ""));
    tako_change change = {TAKO_INIT, .action = TAKO_UPDATE, .uid = "u", .key = KEY, .spec = spec};
    json_auto_t *record = intent_encode(&change, NULL);
    AUTO_FREE char *pattern = xasprintf("%s/*", (char *)*folder);
    tako_client *client = offline_client();
    struct stat status;
    glob_t files;

    assert_int_equal(tako_journal_open(client, *folder, NULL), 0);
    for (int i = 0; i < 5; i++) {
        tako_journal_forget(client, KEY);
        journal_add(client->journal, record);
        assert_int_equal(journal_sync(client->journal, NULL), 0);
    }
    tako_client_free(client);
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_int_equal(stat(files.gl_pathv[0], &status), 0);
    assert_in_range(status.st_size, 600000, 700000);
    globfree(&files);

    client = offline_client();
    assert_int_equal(tako_journal_open(client, *folder, NULL), 0);
    assert_non_null(tako_journal_next(client, NULL));
    tako_journal_forget(client, KEY);
    tako_client_free(client);
}

static tako_client *client_of(const char *folder, const char *owner)
{
    tako_client *client = offline_client();

    assert_int_equal(journal_open(client, folder, owner, NULL), 0);
    return client;
}

static void an_owner_shares_its_intents_with_itself_alone(void **folder)
{
    tako_change change = {TAKO_INIT, .action = TAKO_DELETE, .uid = "u", .key = KEY};
    json_auto_t *record = intent_encode(&change, NULL);
    const char *owners[] = {NULL, "other", "own", "own"};
    tako_client *client = client_of(*folder, "own"), *later[COUNT(owners)];

    journal_add(client->journal, record);
    assert_int_equal(journal_sync(client->journal, NULL), 0);
    tako_client_free(client);
    for (size_t i = 0; i < COUNT(owners); i++)
        later[i] = client_of(*folder, owners[i]);
    for (size_t i = 0; i < COUNT(owners); i++) {
        assert_int_equal(tako_journal_next(later[i], NULL) != NULL, i >= 2);
        tako_journal_forget(later[i], KEY);
        tako_client_free(later[i]);
    }
}

static void only_what_was_delivered_long_ago_is_dropped_by_others(void **folder)
{
    const json_int_t times[] = {0, clock_now(), 1};
    AUTO_FREE char *path = xasprintf("%s/1-0.gone.owned", (char *)*folder);
    struct error error;

    for (size_t i = 0; i < COUNT(times); i++) {
        json_auto_t *intent = json_pack("{ss ss}", "key", KEY, "action", "create");
        json_auto_t *update = json_pack("{ss s{sI}}", "key", KEY, "delivered", "at", times[i]);
        struct segment *segment = segment_create(*folder, "", &error);

        segment_add(segment, intent);
        segment_add(segment, update);
        assert_int_equal(segment_write(segment, false, &error), 0);
        assert_int_equal(rename(segment->path, path), 0);
        segment_close(segment);
        tako_client_free(client_of(*folder, NULL));
        assert_int_equal(path_exists(path), times[i] != 1);
    }
}

static void a_newer_journal_is_refused_and_kept(void **folder)
{
    json_auto_t *header = json_pack("{si}", "journal", 2);
    struct error cause;
    struct segment *segment = segment_create(*folder, ".intents", &cause);
    AUTO_FREE char *path = xstrdup(segment->path);
    tako_client *client = offline_client();
    tako_error error;

    segment_add(segment, header);
    assert_int_equal(segment_write(segment, false, &cause), 0);
    segment_close(segment);
    assert_int_equal(tako_journal_open(client, *folder, &error), TAKO_EJOURNAL);
    assert_non_null(strstr(error.message, "newer version"));
    assert_int_equal(unlink(path), 0);
    tako_client_free(client);
}

static int make_folder(void **folder)
{
    *folder = xstrdup("/tmp/tako-journal-XXXXXX");
    return mkdtemp(*folder) ? 0 : -1;
}

/* Fails if the test left a segment behind. */
static int remove_folder(void **folder)
{
    AUTO_FREE char *path = *folder;

    return rmdir(path);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, make_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(origins_compare_as_strings),
        cmocka_unit_test(a_request_cannot_leave_the_origin_or_add_a_header),
        cmocka_unit_test(timers_ring_in_order),
        cmocka_unit_test(an_intent_holds_no_private_input),
        IN_FOLDER(a_torn_segment_keeps_its_whole_lines),
        IN_FOLDER(a_batch_that_fails_to_be_written_is_not_found_later),
        IN_FOLDER(a_kept_intent_stays_until_it_is_forgotten),
        IN_FOLDER(a_long_lived_journal_starts_over),
        IN_FOLDER(an_owner_shares_its_intents_with_itself_alone),
        IN_FOLDER(only_what_was_delivered_long_ago_is_dropped_by_others),
        IN_FOLDER(a_newer_journal_is_refused_and_kept),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
