/* The policy alone: nothing here opens a socket. */
#include "json_check.h"
#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>

static bool allows(const char *text, const char *network)
{
    json_auto_t *allowed = network ? json_pack("[s]", network) : NULL;
    struct sockaddr_in v4 = {.sin_family = AF_INET};
    struct sockaddr_in6 v6 = {.sin6_family = AF_INET6};

    if (inet_pton(AF_INET, text, &v4.sin_addr) == 1)
        return address_is_allowed((struct sockaddr *)&v4, allowed);
    assert_int_equal(inet_pton(AF_INET6, text, &v6.sin6_addr), 1);
    return address_is_allowed((struct sockaddr *)&v6, allowed);
}

static void expect(const char *text, bool is_public)
{
    if (allows(text, NULL) != is_public)
        fail_msg("%s should be %s", text, is_public ? "allowed" : "refused");
}

/* The IPv4 address by itself, and in each form that IPv6 has for carrying one. */
static void expect_v4(uint32_t address, bool is_public)
{
    static const char *const around[][2] = {
        {"::ffff:", ""}, {"64:ff9b::", ""}, {"2002:", "::1"}, {"2600::200:5efe:", ""}};
    char text[INET6_ADDRSTRLEN];

    expect(inet_ntop(AF_INET, &(struct in_addr){htonl(address)}, text, sizeof text), is_public);
    for (size_t i = 0; i < COUNT(around); i++) {
        snprintf(text, sizeof text, "%s%x:%x%s", around[i][0], address >> 16, address & 0xffff,
                 around[i][1]);
        expect(text, is_public);
    }
}

TEST(each_special_range_is_refused_to_its_edges_and_no_further)
{
    static const char *const ranges[][2] = {
        {"0.0.0.0", "0.255.255.255"},       {"10.0.0.0", "10.255.255.255"},
        {"100.64.0.0", "100.127.255.255"},  {"127.0.0.0", "127.255.255.255"},
        {"168.63.129.16", "168.63.129.16"}, {"169.254.0.0", "169.254.255.255"},
        {"172.16.0.0", "172.31.255.255"},   {"192.0.0.0", "192.0.0.255"},
        {"192.0.2.0", "192.0.2.255"},       {"192.88.99.0", "192.88.99.255"},
        {"192.168.0.0", "192.168.255.255"}, {"198.18.0.0", "198.19.255.255"},
        {"198.51.100.0", "198.51.100.255"}, {"203.0.113.0", "203.0.113.255"},
        {"224.0.0.0", "255.255.255.255"},
    };

    for (size_t i = 0; i < COUNT(ranges); i++) {
        uint32_t first = ntohl(inet_addr(ranges[i][0])), last = ntohl(inet_addr(ranges[i][1]));

        expect_v4(first, false);
        expect_v4(first + (last - first) / 2, false);
        expect_v4(last, false);
        if (first > 0)
            expect_v4(first - 1, true);
        if (last < UINT32_MAX)
            expect_v4(last + 1, true);
    }
}

TEST(only_global_unicast_ipv6_is_public)
{
    static const char *const refused[] = {
        "::",           "::1",           "::1.2.3.4",    "::ffff:0:1.2.3.4",
        "64:ff9b:1::1", "100::1",        "1fff:ffff::1", "2001::1",
        "2001:1ff::1",  "2001:db8::1",   "3fff:fff::1",  "4000::1",
        "fc00::1",      "fd00:ec2::254", "fe80::1",      "fe80::5efe:1.2.3.4",
        "fec0::1",      "ff02::1",
    };
    static const char *const allowed[] = {"2001:200::1", "2001:db9::1", "2600::1", "3fff:1000::1"};

    for (size_t i = 0; i < COUNT(refused); i++)
        expect(refused[i], false);
    for (size_t i = 0; i < COUNT(allowed); i++)
        expect(allowed[i], true);
    assert_false(address_is_allowed(&(struct sockaddr){.sa_family = AF_UNIX}, NULL));
}

TEST(a_listed_network_is_allowed_and_nothing_beside_it)
{
    assert_true(allows("10.1.127.255", "10.1.0.0/17"));
    assert_false(allows("10.1.128.0", "10.1.0.0/17"));
    assert_true(allows("::ffff:127.0.0.1", "127.0.0.1"));
    assert_false(allows("127.0.0.2", "127.0.0.1"));
    assert_false(allows("64:ff9b::127.0.0.1", "127.0.0.1"));
    assert_true(allows("fd12::1", "fc00::/7"));
    assert_true(allows("10.0.0.1", "0.0.0.0/0"));
    assert_false(allows("::1", "0.0.0.0/0"));
    assert_true(allows("::1", "::/0"));
    assert_false(allows("127.0.0.1", "::/0"));
}

TEST(a_network_is_an_address_with_an_optional_length)
{
    static const char *const bad[] = {"",           "/8",     "10.0.0.0/", "10.0.0.0/33", "10/8",
                                      "0x7f.0.0.1", "::/129", "::/-1",     "localhost",   "[::1]"};

    assert_true(is_network("10.0.0.0/8") && is_network("::1") && is_network("::/128"));
    for (size_t i = 0; i < COUNT(bad); i++)
        assert_false(is_network(bad[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_special_range_is_refused_to_its_edges_and_no_further),
        cmocka_unit_test(only_global_unicast_ipv6_is_public),
        cmocka_unit_test(a_listed_network_is_allowed_and_nothing_beside_it),
        cmocka_unit_test(a_network_is_an_address_with_an_optional_length),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
