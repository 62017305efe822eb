#include "base/id.h"

#include <sodium.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>

enum {
    TIME_AT = 2,
    TIME_DIGITS = 13,
    RANDOM_AT = TIME_AT + TIME_DIGITS
};

static const char digits[] = "0123456789abcdefghjkmnpqrstvwxyz";

/* Never the same twice, even if the clock stands still or steps back. */
static int64_t next_time(void)
{
    static _Atomic int64_t latest;
    struct timespec clock;
    int64_t before = latest, next;

    clock_gettime(CLOCK_REALTIME, &clock);
    int64_t now = (int64_t)clock.tv_sec * 1000000000 + clock.tv_nsec;
    do
        next = now > before ? now : before + 1 + randombytes_uniform(1000);
    while (!atomic_compare_exchange_weak(&latest, &before, next));
    return next;
}

/* Drawn in bulk, since each draw is a system call and the writer makes two ids for a create. */
static unsigned char random_byte(void)
{
    static _Thread_local unsigned char drawn[256];
    static _Thread_local size_t left;

    if (left == 0)
        randombytes_buf(drawn, left = sizeof drawn);
    return drawn[--left];
}

const char *id_new(struct pool *pool, char kind)
{
    char id[ID_LENGTH] = {kind, '-'};
    int64_t time = next_time();

    for (int i = RANDOM_AT; i-- > TIME_AT; time >>= 5)
        id[i] = digits[time & 31];
    for (int i = RANDOM_AT; i < ID_LENGTH; i++)
        id[i] = digits[random_byte() & 31];
    return pool_copy(pool, id, ID_LENGTH);
}

int64_t id_seq(const char *id)
{
    int64_t time = 0;

    if (strlen(id) != ID_LENGTH)
        return -1;
    for (int i = TIME_AT; i < RANDOM_AT; i++) {
        const char *digit = strchr(digits, id[i]);

        if (!digit || time > INT64_MAX >> 5)
            return -1;
        time = time << 5 | (digit - digits);
    }
    return time;
}
