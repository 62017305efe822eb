/* Runs a target on its seeds, without libFuzzer. */
#include "fuzz.h"

void seed(struct str input)
{
    AUTO_FREE char *exact = xmalloc(input.len); /* so that reading past it shows */

    fuzz_one((struct str){memcpy(exact, input.ptr, input.len), input.len});
}

int main(void)
{
    fuzz_start();
    return 0;
}
