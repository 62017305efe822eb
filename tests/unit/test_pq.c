#include "json_check.h"
#include "pq/connect.h"

TEST(only_sockets_and_loopback_are_local)
{
    static const char *const local[] = {NULL,        "",          "/run/postgresql", "@abstract",
                                        "localhost", "127.0.0.1", "127.9.9.9,::1",   "LocalHost,"};
    static const char *const remote[] = {
        "db.test",        "128.0.0.1",      "192.0.2.1",         "2001:db8::1",
        "localhost.test", "127.0.0.1.test", "localhost,db.test", "db.test,/run/pg",
    };

    for (size_t i = 0; i < COUNT(local); i++)
        assert_true(pq_are_local(local[i]));
    for (size_t i = 0; i < COUNT(remote); i++)
        assert_false(pq_are_local(remote[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_sockets_and_loopback_are_local)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
