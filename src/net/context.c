/*
 * swapcontext() makes a system call at each switch, so only a stack's first entry goes through
 * ucontext. The rest use the compiler's own jumps.
 */
#include "net/context.h"

#include "base/log.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif
#ifdef __SANITIZE_THREAD__
#include <sanitizer/tsan_interface.h>
#endif

#define UNWATCHED __attribute__((noinline, no_sanitize("address", "thread")))

enum {
    STACK_BYTES = 512 << 10, /* only the pages that it touches take memory */
    MAX_GUARDS = 8192        /* each costs two of the kernel's 65,530 mappings */
};

static _Thread_local struct context *leaving, *entering;
static _Atomic size_t stacks;

void context_init(struct context *context, void (*entry)(void))
{
    void *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);

    if (stack == MAP_FAILED) {
        log_error("out of memory for a stack");
        abort();
    }
    madvise(stack, STACK_BYTES, MADV_NOHUGEPAGE);
    if (stacks++ < MAX_GUARDS)
        mprotect(stack, (size_t)getpagesize(), PROT_NONE);
    *context = (struct context){.entry = entry, .stack = stack, .size = STACK_BYTES};
#ifdef __SANITIZE_THREAD__
    context->thread_state = __tsan_create_fiber(0);
#endif
}

void context_free(struct context *context)
{
#ifdef __SANITIZE_ADDRESS__
    __asan_unpoison_memory_region(context->stack, context->size);
#endif
#ifdef __SANITIZE_THREAD__
    __tsan_destroy_fiber(context->thread_state);
#endif
    munmap(context->stack, context->size);
    stacks--;
}

static UNWATCHED void announce_departure(void)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_start_switch_fiber(&leaving->address_state, entering->stack, entering->size);
#endif
#ifdef __SANITIZE_THREAD__
    leaving->thread_state = __tsan_get_current_fiber();
    __tsan_switch_to_fiber(entering->thread_state, 0);
#endif
}

static UNWATCHED void announce_arrival(void)
{
#ifdef __SANITIZE_ADDRESS__
    __sanitizer_finish_switch_fiber(entering->address_state, (const void **)&leaving->stack,
                                    &leaving->size);
#endif
}

static UNWATCHED void begin(void)
{
    void (*entry)(void) = entering->entry;

    announce_arrival();
    entering->entry = NULL;
    entry();
}

static UNWATCHED void enter_first(void)
{
    static _Thread_local ucontext_t first;

    getcontext(&first);
    first.uc_stack = (stack_t){.ss_sp = entering->stack, .ss_size = entering->size};
    makecontext(&first, begin, 0);
    announce_departure();
    setcontext(&first);
}

static UNWATCHED void depart(void)
{
    if (entering->entry)
        enter_first();
    announce_departure();
    __builtin_longjmp(entering->jump, 1);
}

UNWATCHED void context_switch(struct context *from, struct context *to)
{
    leaving = from;
    entering = to;
    if (!__builtin_setjmp(from->jump))
        depart();
    announce_arrival();
}
