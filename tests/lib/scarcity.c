/* Preloaded into takod, this fails the allocation at which the countdown `allocation` ends. */
#include "preload.h"

#include <errno.h>
#include <string.h>

static _Atomic int64_t *countdown;

__attribute__((constructor)) static void start(void)
{
    countdown = countdown_open("allocation");
}

static bool fails(const void *caller)
{
    Dl_info library;

    if (!countdown_ends(countdown))
        return false;
    /* GnuTLS's ASN.1 library would die of the NULL, which must not be taken for a fault of ours. */
    if (dladdr(caller, &library) && strstr(library.dli_fname, "libtasn1"))
        abort();
    errno = ENOMEM;
    return true;
}

EXPORT void *malloc(size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : NEXT(malloc)(size);
}

EXPORT void *calloc(size_t nmemb, size_t size)
{
    return fails(__builtin_return_address(0)) ? NULL : NEXT(calloc)(nmemb, size);
}

EXPORT void *realloc(void *ptr, size_t size)
{
    return size && fails(__builtin_return_address(0)) ? NULL : NEXT(realloc)(ptr, size);
}
