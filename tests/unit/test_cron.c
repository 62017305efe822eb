/* Cron expressions, against a model that has its own calendar and tries every minute. */
#include "apps/cron/schedule.h"
#include "json_check.h"

#include <sys/param.h>

enum {
    MINUTE = 60000,
    DAY_MINUTES = 24 * 60,
    ROUNDS = 1500
};

static const int lowest[] = {0, 0, 1, 1, 0}, highest[] = {59, 23, 31, 12, 6};
static unsigned seed = 20270102;

struct model {
    struct buf text;
    bool has[CRON_FIELDS][60];
    bool is_star[CRON_FIELDS];
};

static int between(int low, int high)
{
    return low + rand_r(&seed) % (high - low + 1);
}

/* Writes an element, and notes what it means. Returns whether it is a plain star. */
static bool add_element(struct model *model, int field)
{
    int low = between(lowest[field], highest[field]), high = between(low, highest[field]);
    int shape = between(0, 5), step = 1;

    if (shape <= 1) {
        low = lowest[field];
        high = highest[field];
        buf_puts(&model->text, "*");
    } else if (shape <= 3) {
        buf_printf(&model->text, "%d-%d", low, high);
    } else {
        high = low;
        buf_printf(&model->text, shape == 4 ? "%d" : "%02d", low);
    }
    if (shape == 1 || shape == 3) {
        step = between(1, highest[field] - lowest[field] + 1);
        buf_printf(&model->text, "/%d", step);
    }
    for (int value = low; value <= high; value++)
        model->has[field][value] |= (value - low) % step == 0;
    return shape == 0;
}

static void invent(struct model *model)
{
    for (int field = 0; field < CRON_FIELDS; field++) {
        buf_puts(&model->text, field ? " " : "");
        for (model->is_star[field] = add_element(model, field); between(0, 3) == 0;) {
            buf_puts(&model->text, ",");
            add_element(model, field);
            model->is_star[field] = false;
        }
    }
}

struct date {
    int year, month, day, weekday;
    int64_t number; /* of days since 1970 */
};

static void next_day(struct date *date)
{
    bool leaps = date->year % 4 == 0 && (date->year % 100 != 0 || date->year % 400 == 0);
    const int lengths[] = {31, 28 + leaps, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};

    date->number++;
    date->weekday = (date->weekday + 1) % 7;
    if (++date->day <= lengths[date->month - 1])
        return;
    date->day = 1;
    date->year += date->month / 12;
    date->month = date->month % 12 + 1;
}

static bool fires_on(const struct model *model, const struct date *date)
{
    bool by_date = model->has[CRON_DAY][date->day];
    bool by_weekday = model->has[CRON_WEEKDAY][date->weekday];

    if (!model->has[CRON_MONTH][date->month])
        return false;
    if (model->is_star[CRON_DAY])
        return by_weekday;
    return model->is_star[CRON_WEEKDAY] ? by_date : by_date || by_weekday;
}

static int64_t model_next(const struct model *model, struct date date, int64_t after)
{
    for (int until = date.year + 30; date.year < until; next_day(&date))
        for (int at = 0; at < DAY_MINUTES && fires_on(model, &date); at++)
            if (model->has[CRON_HOUR][at / 60] && model->has[CRON_MINUTE][at % 60] &&
                (date.number * DAY_MINUTES + at) * MINUTE > after)
                return (date.number * DAY_MINUTES + at) * MINUTE;
    return 0;
}

static int64_t next_of(const char *text, int64_t after)
{
    struct schedule schedule;
    struct error error;

    if (schedule_parse(&schedule, str_of(text), &error) < 0)
        fail_msg("%s: %s", text, error.message);
    return schedule_next(&schedule, after);
}

static void the_next_match_is_the_first_minute_that_the_model_finds(void **state)
{
    struct date date = {1970, 1, 1, 4, 0};

    (void)state;
    for (int round = 0; round < ROUNDS; round++) {
        struct model model = {0};

        invent(&model);
        for (int days = between(0, 70); days > 0; days--)
            next_day(&date);

        int64_t minute = date.number * DAY_MINUTES + MIN(between(0, 1600), DAY_MINUTES - 1);
        int64_t after = minute * MINUTE + (int64_t[]){0, 1, MINUTE - 1}[between(0, 2)];
        int64_t expected = model_next(&model, date, after);
        if (next_of(model.text.ptr, after) != expected ||
            (expected && (next_of(model.text.ptr, expected - 1) != expected ||
                          next_of(model.text.ptr, expected) != model_next(&model, date, expected))))
            fail_msg("%s after %lld", model.text.ptr, (long long)after);
        buf_free(&model.text);
    }
    assert_true(date.year > 2104);
}

static void a_rare_date_is_found_and_an_impossible_one_is_not(void **state)
{
    (void)state;
    assert_int_equal(next_of("0 0 29 2 *", 3981312000000), 4233686400000); /* 2096, 2104 */
    assert_int_equal(next_of("0 0 31 2 *", 0), 0);
    assert_int_equal(next_of("0 0 31 4,6,9,11 *", 0), 0);
    assert_int_equal(next_of("0 0 31 2 1", 0), 32LL * DAY_MINUTES * MINUTE);
}

static void what_is_outside_the_grammar_is_refused_with_its_cause(void **state)
{
    static const char *const cases[][2] = {
        {"", "five fields"},
        {"* * * *", "five fields"},
        {"* * * * * *", "five fields"},
        {" * * * * *", "five fields"},
        {"* * * * * ", "five fields"},
        {"*  * * * *", "five fields"},
        {"*\t* * * *", "five fields"},
        {"@daily", "five fields"},
        {"60 * * * *", "minute"},
        {"* 24 * * *", "hour"},
        {"* * 0 * *", "day of month"},
        {"* * 32 * *", "day of month"},
        {"* * * 0 *", "month"},
        {"* * * 13 *", "month"},
        {"* * * * 7", "day of week"},
        {"* * * JAN *", "JAN"},
        {"* * * * MON", "MON"},
        {"* * ? * *", "?"},
        {"* * L * *", "L"},
        {"* * * * *\n", "day of week"},
        {"1,,2 * * * *", "minute"},
        {",1 * * * *", "minute"},
        {"1, * * * *", "minute"},
        {"5/10 * * * *", "must follow"},
        {"9-3 * * * *", "backwards"},
        {"1- * * * *", "minute"},
        {"-1 * * * *", "minute"},
        {"1-2-3 * * * *", "minute"},
        {"*-5 * * * *", "minute"},
        {"+1 * * * *", "minute"},
        {"1.0 * * * *", "minute"},
        {"*/0 * * * *", "1 to 60"},
        {"*/61 * * * *", "1 to 60"},
        {"* */25 * * *", "1 to 24"},
        {"* * */32 * *", "1 to 31"},
        {"* * * */13 *", "1 to 12"},
        {"* * * * */8", "1 to 7"},
        {"*/ * * * *", "step"},
        {"/5 * * * *", "minute"},
        {"*/2/2 * * * *", "step"},
        {"** * * * *", "minute"},
        {"18446744073709551617 * * * *", "minute"},
    };
    struct schedule schedule;
    struct error error;

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++)
        if (schedule_parse(&schedule, str_of(cases[i][0]), &error) == 0 ||
            !strstr(error.message, cases[i][1]))
            fail_msg("\"%s\" should be refused for %s", cases[i][0], cases[i][1]);
    assert_int_equal(schedule_parse(&schedule, STR("* * * * *\0"), &error), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_next_match_is_the_first_minute_that_the_model_finds),
        cmocka_unit_test(a_rare_date_is_found_and_an_impossible_one_is_not),
        cmocka_unit_test(what_is_outside_the_grammar_is_refused_with_its_cause),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
