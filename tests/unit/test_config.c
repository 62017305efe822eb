#include "json_check.h"
#include "takod/config.h"

#include <arpa/inet.h>
#include <unistd.h>

#define AUTO_CONFIG CLEANUP(config_free) struct config
#define ARGS(...) ((char *[]){"takod", __VA_ARGS__, NULL})
#define FORM "https://forms.example/widget/1.0.0"
#define OFFERING "offerings:\n- id: small\n  form: " FORM "\n"

static char folder[] = "/tmp/tako-test-XXXXXX";
static char *path;
static struct error error;

static int load(struct config *out, char **argv)
{
    int argc = 0;

    while (argv[argc])
        argc++;
    return config_load(out, argc, argv, &error);
}

static struct config config_of(char **argv)
{
    struct config config;

    if (load(&config, argv) != 0)
        fail_msg("%s", error.message);
    return config;
}

static void assert_refused(char **argv, const char *message)
{
    struct config config;

    assert_int_equal(load(&config, argv), -1);
    assert_holds(error.message, message);
}

static char *file_with(const char *text)
{
    assert_int_equal(file_replace(path, str_of(text), &error), 0);
    return path;
}

static void assert_settings(const struct settings *actual, struct settings expected)
{
    assert_memory_equal(actual, &expected, offsetof(struct settings, offerings));
}

static void assert_defaults(const struct config *config)
{
    assert_settings(&config->settings, (struct settings){1048576, 100, 4096, 100000, 86400, 900,
                                                         3600, 60, 20, 30, 5, 10, NULL, NULL});
    assert_true(json_is_array(config->settings.offerings));
    assert_int_equal(json_array_size(config->settings.offerings), 0);
    assert_int_equal(config->driver_count, 0);
    assert_null(config->tls_certificate);
}

TEST(no_arguments_give_the_documented_defaults)
{
    AUTO_CONFIG config = config_of(ARGS(NULL));
    const struct sockaddr_in *listen = (const struct sockaddr_in *)&config.listen;

    assert_defaults(&config);
    assert_int_equal(config.command, COMMAND_SERVE);
    assert_string_equal(config.data_folder, "./data");
    assert_int_equal(listen->sin_family, AF_INET);
    assert_int_equal(ntohl(listen->sin_addr.s_addr), INADDR_LOOPBACK);
    assert_int_equal(ntohs(listen->sin_port), 8443);
    assert_null(config.origin);
    assert_false(config.example_forms);
}

TEST(options_and_commands_are_read)
{
    AUTO_CONFIG serve = config_of(ARGS("--listen=[::1]:9", "--example-forms"));
    AUTO_CONFIG token = config_of(ARGS("admin-token", "--data", "here"));
    AUTO_CONFIG keys = config_of(ARGS("--data", "admin-token", "replace-keys"));
    const struct sockaddr_in6 *listen = (const struct sockaddr_in6 *)&serve.listen;

    assert_int_equal(listen->sin6_family, AF_INET6);
    assert_true(IN6_IS_ADDR_LOOPBACK(&listen->sin6_addr));
    assert_int_equal(ntohs(listen->sin6_port), 9);
    assert_true(serve.example_forms);
    assert_int_equal(token.command, COMMAND_ADMIN_TOKEN);
    assert_string_equal(token.data_folder, "here");
    assert_int_equal(keys.command, COMMAND_REPLACE_KEYS);
}

TEST(an_origin_is_written_as_clients_write_it)
{
    static char *const examples[][3] = {
        {"https://tako.example", "https://tako.example", "tako.example"},
        {"HTTPS://Tako.Example:443/", "https://tako.example", "tako.example"},
        {"https://192.0.2.1:08443", "https://192.0.2.1:8443", "192.0.2.1"},
        {"https://[2001:DB8::1]:1", "https://[2001:db8::1]:1", "2001:db8::1"},
    };

    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO_CONFIG config = config_of(ARGS("--origin", examples[i][0]));

        assert_string_equal(config.origin, examples[i][1]);
        assert_string_equal(config.origin_host, examples[i][2]);
    }
}

TEST(bad_arguments_are_named)
{
    static char *const listens[] = {
        "8443",  ":8443",         "localhost:1", "127.0.0.1", "::1:8443", "127.0.0.1:65536",
        "[::1]", "[127.0.0.1]:1", "[]:1",        "[:1",       "127.1:1",  "127.0.0.1:-1"};
    static char *const origins[] = {
        "tako.example",      "http://tako.example", "https://",     "https://a/path",
        "https://u:p@a",     "https://a?",          "https://a#",   "https://a:0",
        "https://a:65536",   "https://a:",          "https://*.a",  "https://a..b",
        "https://1.2.3.256", "https://-a",          "https://täko", "https://a,CN=b"};

    for (size_t i = 0; i < COUNT(listens); i++)
        assert_refused(ARGS("--listen", listens[i]), "--listen must be an IP address and a port");
    for (size_t i = 0; i < COUNT(origins); i++)
        assert_refused(ARGS("--origin", origins[i]), "--origin must");
    assert_refused(ARGS("--example-forms", "--port", "1"), "unknown option '--port'");
    assert_refused(ARGS("-data", "x"), "unknown option '-data'");
    assert_refused(ARGS("--data"), "--data needs a value");
    assert_refused(ARGS("--data="), "--data needs a value");
    assert_refused(ARGS("--data", "--example-forms"), "--data needs a value");
    assert_refused(ARGS("serve"), "unknown command 'serve'");
    assert_refused(ARGS("admin-token", "--", "x"), "unexpected argument 'x'");
    assert_refused(ARGS("admin-token", "--example-forms"), "admin-token does not take --example");
    assert_refused(ARGS("--config", folder), "Is a directory");
}

TEST(blank_files_and_sections_mean_the_defaults)
{
    static const char *const texts[] = {
        "",
        "# nothing yet\n",
        "---\n",
        "{}",
        "limits:\ntls:\n#  key: k\nobservation:\ndrivers:\nofferings:\n",
        "limits:\n  maxPageSize:\ntls:\n  certificate:\n  key:\n"};

    for (size_t i = 0; i < COUNT(texts); i++) {
        AUTO_CONFIG config = config_of(ARGS("--config", file_with(texts[i])));

        assert_defaults(&config);
    }
}

TEST(each_key_reaches_its_setting)
{
    AUTO_CONFIG config = config_of(ARGS(
        "--config", file_with("limits: {maxRequestBytes: 1000, maxPageSize: 1, maxConnections: 2,\n"
                              "  maxUnfinishedOperations: 3, replayWindowSeconds: 4,\n"
                              "  privateInputSeconds: 5, cursorSeconds: 6, idleSeconds: 7,\n"
                              "  drainSeconds: 8}\n"
                              "observation: {intervalSeconds: 9, perSecond: 10}\n")));

    assert_settings(&config.settings,
                    (struct settings){1000, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 10, NULL, NULL});
}

TEST(relative_paths_start_from_the_files_folder)
{
    AUTO_CONFIG config = config_of(
        ARGS("--config", file_with("tls: {certificate: chain.pem, key: /etc/key.pem}\n"
                                   "drivers:\n"
                                   "- command: [bin/widgets, a/b, '']\n"
                                   "- {command: [sh], timeoutSeconds: 1, concurrency: 2}\n")));

    assert_string_equal(after_prefix(config.tls_certificate, folder), "/chain.pem");
    assert_string_equal(config.tls_key, "/etc/key.pem");
    assert_int_equal(config.driver_count, 2);
    assert_string_equal(after_prefix(config.drivers[0].command[0], folder), "/bin/widgets");
    assert_string_equal(config.drivers[0].command[1], "a/b");
    assert_string_equal(config.drivers[0].command[2], "");
    assert_null(config.drivers[0].command[3]);
    assert_int_equal(config.drivers[0].timeout_seconds, 600);
    assert_int_equal(config.drivers[0].concurrency, 16);
    assert_string_equal(config.drivers[1].command[0], "sh");
    assert_int_equal(config.drivers[1].timeout_seconds, 1);
    assert_int_equal(config.drivers[1].concurrency, 2);
}

#define ACME "acme: {directory: 'https://ca.example/', acceptTerms: true"

static const char *setting(const struct config *config, const char *pointer)
{
    return json_string_value(json_pointer_get(config->document, pointer));
}

TEST(so_do_the_paths_of_the_programs_that_the_host_runs)
{
    AUTO_CONFIG given = config_of(ARGS("--config", file_with("workers: {workerd: workerd}\n" ACME
                                                             ", command: [bin/uacme, a/b]}\n")));
    AUTO_CONFIG usual = config_of(ARGS("--config", file_with(ACME "}\n")));

    assert_string_equal(after_prefix(setting(&given, "/workers/workerd"), folder) ?: "",
                        "/workerd");
    assert_string_equal(after_prefix(setting(&given, "/acme/command/0"), folder) ?: "",
                        "/bin/uacme");
    assert_string_equal(setting(&given, "/acme/command/1"), "a/b");
    assert_string_equal(setting(&usual, "/acme/command/0"), "uacme");
}

TEST(offerings_get_their_defaults)
{
    AUTO_CONFIG config =
        config_of(ARGS("--config", file_with(OFFERING "  parameters:\n"
                                                      "- {id: small, form: " FORM "1, label: S,\n"
                                                      "   termsUrl: 'https://a.example/?x#y',\n"
                                                      "   parameters: {zone: no, blank: }}\n")));
    json_auto_t *expected = json_of(
        "[{'id':'small','form':'" FORM "','label':'small','description':'','parameters':{}},"
        "{'id':'small','form':'" FORM "1','label':'S','description':'','termsUrl':"
        "'https://a.example/?x#y','parameters':{'zone':'no','blank':null}}]");

    assert_true(json_same(config.settings.offerings, expected));
}

TEST(mistakes_in_the_file_get_their_line)
{
    static const char *const examples[][2] = {
        {"limits: {}\ndriver:\n", ":2: /driver "},
        {"limits:\n\n  maxPagesize: 5\n", ":3: /limits/maxPagesize "},
        {"limits:\n  maxPageSize: '5'\n", ":2: /limits/maxPageSize must be an integer"},
        {"limits:\n  maxPageSize: 0\n", ":2: /limits/maxPageSize must be"},
        {"limits:\n  idleSeconds: 1.5\n", ":2: /limits/idleSeconds must be"},
        {"limits:\n  idleSeconds: 1e30\n", ":2: /limits/idleSeconds must be"},
        {"\"\\e[2J\\n\": 1\n", ":1: /\\u001b[2J\\n "},
        {"# a list\n- 1\n", ":2: the configuration must be an object"},
        {"limits: {}\n---\nlimits: {}\n", ":3: a second document"},
        {"limits: {}\nlimits: {}\n", ":2: duplicate key"},
        {"\ntls:\n  key: k\n", ":2: /tls/certificate is required"},
        {"tls:\n  certificate: c\n  key: \"k\\0\"\n", ":3: /tls/key may not hold NUL"},
        {"drivers:\n- command: [a]\n- concurrency: 1\n", ":3: /drivers/1/command is required"},
        {"drivers:\n- command: a b\n", ":2: /drivers/0/command must be an array"},
        {"drivers:\n- command:\n  - a\n  - 5\n", ":4: /drivers/0/command/1 must be a string"},
        {"drivers:\n- command: ['']\n", ":2: /drivers/0/command/0 must name an executable"},
        {"offerings:\n- form: " FORM "\n  id: a b\n", ":3: /offerings/0/id must be 1 to 128"},
        {"offerings:\n- id: a\n  form: http://a\n", ":3: /offerings/0/form must be an absolute"},
        {OFFERING "  termsUrl: javascript:x\n", ":4: /offerings/0/termsUrl must be an absolute"},
        {OFFERING "- {id: small, form: " FORM "}\n", ":4: /offerings/1/id is a duplicate"},
    };

    for (size_t i = 0; i < COUNT(examples); i++) {
        AUTO_FREE char *message = xasprintf("%s%s", path, examples[i][1]);

        assert_refused(ARGS("--config", file_with(examples[i][0])), message);
    }
}

static int make_folder(__attribute__((unused)) void **state)
{
    path = xasprintf("%s/tako.yaml", mkdtemp(folder));
    return 0;
}

static int remove_folder(__attribute__((unused)) void **state)
{
    unlink(path);
    free(path);
    return rmdir(folder);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_arguments_give_the_documented_defaults),
        cmocka_unit_test(options_and_commands_are_read),
        cmocka_unit_test(an_origin_is_written_as_clients_write_it),
        cmocka_unit_test(bad_arguments_are_named),
        cmocka_unit_test(blank_files_and_sections_mean_the_defaults),
        cmocka_unit_test(each_key_reaches_its_setting),
        cmocka_unit_test(relative_paths_start_from_the_files_folder),
        cmocka_unit_test(so_do_the_paths_of_the_programs_that_the_host_runs),
        cmocka_unit_test(offerings_get_their_defaults),
        cmocka_unit_test(mistakes_in_the_file_get_their_line),
    };

    return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
