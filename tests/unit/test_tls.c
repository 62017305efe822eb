#include "json_check.h"
#include "net/certificate.h"
#include "net/tls.h"

#include <ftw.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})
#define LOCAL NAMES("localhost", "127.0.0.1", "::1")
#define DAYS(count) ((time_t)(count)*24 * 3600)

/* Each test runs in an empty folder. */
#define CA "data/ca.pem"
#define AUTHORITY "data/tls/authority.pem"
#define LEAF "data/tls/server.pem"

static struct error error;

static void must(int result)
{
    if (result != 0)
        fail_msg("%s", error.message);
}

static void restart(const char *const *names)
{
    tls_close();
    must(tls_open(&(struct tls_options){.data_folder = "data", .api.names = names}, &error));
}

static int open_operators(const char *certificate, const char *key)
{
    tls_close();
    return tls_open(&(struct tls_options){"data", .api = {LOCAL, certificate, key}}, &error);
}

static char *content_of(const char *path)
{
    AUTO_BUF text = {0};

    read_whole(&text, path);
    return buf_take(&text);
}

static bool still_holds(const char *path, const char *earlier)
{
    AUTO_FREE char *now = content_of(path);

    return streq(now, earlier);
}

struct peer {
    gnutls_session_t session;
    gnutls_certificate_credentials_t credentials;
    int status;
};

static struct peer client_new(int fd)
{
    struct peer peer = {.status = GNUTLS_E_AGAIN};

    gnutls_init(&peer.session, GNUTLS_CLIENT | GNUTLS_NONBLOCK | GNUTLS_NO_SIGNAL);
    gnutls_certificate_allocate_credentials(&peer.credentials);
    gnutls_credentials_set(peer.session, GNUTLS_CRD_CERTIFICATE, peer.credentials);
    gnutls_set_default_priority(peer.session);
    gnutls_transport_set_int(peer.session, fd);
    return peer;
}

static void peer_free(struct peer *peer)
{
    close(gnutls_transport_get_int(peer->session));
    gnutls_deinit(peer->session);
    if (peer->credentials)
        gnutls_certificate_free_credentials(peer->credentials);
}

/* Whether a client that trusts `ca_path` completes a handshake with the API for `name`. */
static bool is_trusted(const char *ca_path, const char *name)
{
    int fds[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) < 0)
        abort();
    CLEANUP(peer_free) struct peer client = client_new(fds[0]);
    CLEANUP(peer_free) struct peer server = {tls_api_session(), .status = GNUTLS_E_AGAIN};

    gnutls_transport_set_int(server.session, fds[1]);
    gnutls_certificate_set_x509_trust_file(client.credentials, ca_path, GNUTLS_X509_FMT_PEM);
    gnutls_session_set_verify_cert(client.session, name, 0);
    while (server.status == GNUTLS_E_AGAIN &&
           (client.status = gnutls_handshake(client.session)) == GNUTLS_E_AGAIN)
        server.status = gnutls_handshake(server.session);
    tls_end_handshake(server.session);
    return client.status == 0;
}

/* Writes a leaf, with its key, as the holder of the Host's CA key could. */
static void issue(const char *path, const char *const *names, time_t lifetime)
{
    AUTO_CERTIFICATE ca = {0};
    AUTO_CERTIFICATE leaf = {0};

    must(certificate_read(&ca, AUTHORITY, AUTHORITY, &error));
    must(certificate_new_leaf(&leaf, &ca, names, lifetime, &error));
    must(certificate_write(&leaf, path, &error));
}

static time_t life_left(const char *path)
{
    AUTO_CERTIFICATE certificate = {0};

    must(certificate_read(&certificate, path, path, &error));
    return gnutls_x509_crt_get_expiration_time(certificate.chain[0]) - time(NULL);
}

TEST(a_first_start_certifies_each_name_and_no_other)
{
    restart(NAMES("localhost", "*.apps.localhost", "127.0.0.1", "::1"));
    assert_true(is_trusted(CA, "localhost"));
    assert_true(is_trusted(CA, "shop.apps.localhost"));
    assert_true(is_trusted(CA, "127.0.0.1"));
    assert_true(is_trusted(CA, "::1"));
    assert_false(is_trusted(CA, "other.example"));
}

TEST(a_restart_or_a_refresh_changes_no_file)
{
    restart(LOCAL);
    AUTO_FREE char *ca = content_of(CA);
    AUTO_FREE char *leaf = content_of(LEAF);

    restart(LOCAL);
    must(tls_refresh(&error));
    assert_true(still_holds(CA, ca));
    assert_true(still_holds(LEAF, leaf));
    assert_null(strstr(ca, "PRIVATE"));
}

TEST(the_ca_cannot_sign_for_other_names)
{
    const char *const *hosts[] = {LOCAL, NAMES("localhost"), NAMES("127.0.0.1"), NAMES("::1")};
    const char *others[] = {"other.example", "notlocalhost", "127.0.0.2", "2001:db8::1"};

    for (size_t i = 0; i < COUNT(hosts); i++) {
        unlink(AUTHORITY);
        restart(hosts[i]);
        issue("own.pem", hosts[i], DAYS(1));
        must(open_operators("own.pem", "own.pem"));
        assert_true(is_trusted(CA, hosts[i][0]));

        for (size_t j = 0; j < COUNT(others); j++) {
            issue("own.pem", NAMES(others[j]), DAYS(1));
            must(tls_refresh(&error));
            assert_false(is_trusted(CA, others[j]));
        }
    }
}

TEST(the_ca_is_replaced_only_for_a_name_that_it_does_not_cover)
{
    const char *others[] = {"tako.example", "192.0.2.1", "2001:db8::1"};

    restart(NAMES("localhost"));
    AUTO_FREE char *first = content_of(CA);
    restart(NAMES("localhost", "*.apps.localhost"));
    assert_true(still_holds(CA, first));
    assert_true(is_trusted(CA, "shop.apps.localhost"));

    for (size_t i = 0; i < COUNT(others); i++) {
        AUTO_FREE char *before = content_of(CA);

        restart(NAMES("localhost", others[i]));
        assert_false(still_holds(CA, before));
        assert_true(is_trusted(CA, others[i]));
    }
}

TEST(a_leaf_is_renewed_with_thirty_days_left)
{
    restart(LOCAL);
    AUTO_FREE char *ca = content_of(CA);

    issue(LEAF, LOCAL, DAYS(31));
    must(tls_refresh(&error));
    assert_in_range(life_left(LEAF), DAYS(30), DAYS(31));

    issue(LEAF, LOCAL, DAYS(29));
    must(tls_refresh(&error));
    assert_in_range(life_left(LEAF), DAYS(89), DAYS(90));

    issue(LEAF, LOCAL, -60);
    restart(LOCAL);
    assert_in_range(life_left(LEAF), DAYS(89), DAYS(90));
    assert_true(still_holds(CA, ca));
    assert_true(is_trusted(CA, "localhost"));
}

TEST(a_ca_near_its_expiry_is_replaced)
{
    AUTO_CERTIFICATE old = {0};

    restart(LOCAL);
    must(certificate_new_ca(&old, LOCAL, DAYS(89), &error));
    must(certificate_write(&old, AUTHORITY, &error));
    must(tls_refresh(&error));
    assert_in_range(life_left(AUTHORITY), DAYS(3649), DAYS(3650));
    assert_true(is_trusted(CA, "localhost"));
}

/* Files appear whole, so a crash leaves some of them, some drafts, and perhaps an older CA's. */
TEST(whatever_a_crash_leaves_heals)
{
    const char *paths[] = {AUTHORITY, CA, LEAF};

    restart(LOCAL);
    for (unsigned missing = 0; missing < 1U << COUNT(paths); missing++) {
        AUTO_FREE char *ca = content_of(CA);

        for (size_t i = 0; i < COUNT(paths); i++) {
            AUTO_FREE char *draft = xasprintf("%s.tmp", paths[i]);

            if (missing & 1U << i)
                assert_int_equal(rename(paths[i], draft), 0);
        }
        restart(LOCAL);
        assert_true(is_trusted(CA, "localhost"));
        assert_int_equal(still_holds(CA, ca), !(missing & 1));
    }
}

TEST(a_damaged_ca_is_reported_and_kept)
{
    restart(LOCAL);
    must(file_replace(AUTHORITY, STR("damaged"), &error));
    assert_int_equal(tls_refresh(&error), -1);
    assert_holds(error.message, AUTHORITY " holds no certificate");
    assert_true(still_holds(AUTHORITY, "damaged"));
    assert_true(is_trusted(CA, "localhost"));
}

TEST(a_leaf_that_cannot_be_saved_is_still_presented)
{
    restart(LOCAL);
    issue(LEAF, LOCAL, -60);
    assert_int_equal(mkdir(LEAF ".tmp", 0700), 0);
    restart(LOCAL);
    assert_true(is_trusted(CA, "localhost"));
}

TEST(an_operators_bad_files_are_named)
{
    static const char *const examples[][3] = {
        {"absent.pem", LEAF, "cannot read absent.pem"},
        {"empty.pem", LEAF, "empty.pem holds no certificate"},
        {"cut.pem", LEAF, "cut.pem holds a damaged certificate"},
        {LEAF, CA, CA " holds no usable private key"},
        {LEAF, "empty.pem", "empty.pem holds no usable private key"},
        {LEAF, AUTHORITY, "does not match the first certificate in " LEAF},
        {"old.pem", "old.pem", "the certificate in old.pem expired at 2"},
    };

    restart(LOCAL);
    AUTO_FREE char *ca = content_of(CA);
    must(file_replace("empty.pem", STR(""), &error));
    must(file_replace("cut.pem", (struct str){ca, 200}, &error));
    issue("old.pem", LOCAL, -60);
    for (size_t i = 0; i < COUNT(examples); i++) {
        assert_int_equal(open_operators(examples[i][0], examples[i][1]), -1);
        assert_holds(error.message, examples[i][2]);
    }
}

static atomic_int rounds_left, failures;

static void *shake_hands(void *unused)
{
    while (rounds_left-- > 0)
        failures += !is_trusted(CA, "localhost");
    return unused;
}

TEST(handshakes_survive_reloads)
{
    pthread_t threads[2];

    restart(LOCAL);
    issue("own.pem", LOCAL, DAYS(1));
    must(open_operators("own.pem", "own.pem"));
    rounds_left = 100;
    for (size_t i = 0; i < COUNT(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, shake_hands, NULL), 0);
    while (rounds_left > 0)
        failures += tls_refresh(&error) < 0;
    for (size_t i = 0; i < COUNT(threads); i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
}

static int enter_folder(void **state)
{
    *state = xstrdup("/tmp/tako-test-XXXXXX");
    return mkdtemp(*state) ? chdir(*state) : -1;
}

static int remove_entry(const char *path, __attribute__((unused)) const struct stat *status,
                        __attribute__((unused)) int type, __attribute__((unused)) struct FTW *walk)
{
    return remove(path);
}

static int remove_folder(void **state)
{
    AUTO_FREE char *folder = *state;

    tls_close();
    return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, remove_folder)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_FOLDER(a_first_start_certifies_each_name_and_no_other),
        IN_FOLDER(a_restart_or_a_refresh_changes_no_file),
        IN_FOLDER(the_ca_cannot_sign_for_other_names),
        IN_FOLDER(the_ca_is_replaced_only_for_a_name_that_it_does_not_cover),
        IN_FOLDER(a_leaf_is_renewed_with_thirty_days_left),
        IN_FOLDER(a_ca_near_its_expiry_is_replaced),
        IN_FOLDER(whatever_a_crash_leaves_heals),
        IN_FOLDER(a_damaged_ca_is_reported_and_kept),
        IN_FOLDER(a_leaf_that_cannot_be_saved_is_still_presented),
        IN_FOLDER(an_operators_bad_files_are_named),
        IN_FOLDER(handshakes_survive_reloads),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
