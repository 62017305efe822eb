#include "provider/fiber.h"

#include "base/mem.h"

#include <assert.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <ucontext.h>

enum {
    STACK_BYTES = 8 << 20, /* as a thread's; only what is used takes memory */
    GUARD_BYTES = 1 << 20,
};

struct fiber {
    TAILQ_ENTRY(fiber) link;
    ucontext_t context;
    void (*run)(void *);
    void *argument;
    const bool *done; /* NULL once it has ended */
};

static TAILQ_HEAD(, fiber) idle = TAILQ_HEAD_INITIALIZER(idle);
static TAILQ_HEAD(, fiber) waiting = TAILQ_HEAD_INITIALIZER(waiting);
static struct fiber *running;
static ucontext_t outside;

/* swapcontext(), for which AddressSanitizer would print a warning in every run. */
static void swap(ucontext_t *from, const ucontext_t *to)
{
    volatile bool is_back = false;

    getcontext(from);
    if (is_back)
        return;
    is_back = true;
    setcontext(to);
}

static void live(void)
{
    for (;;) {
        running->run(running->argument);
        running->done = NULL;
        swap(&running->context, &outside);
    }
}

static struct fiber *fiber_new(void)
{
    struct fiber *fiber = xcalloc(1, sizeof *fiber);
    char *stack = mmap(NULL, STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);

    if (stack == MAP_FAILED || mprotect(stack, GUARD_BYTES, PROT_NONE) < 0)
        abort(); /* as for any memory */
    getcontext(&fiber->context);
    fiber->context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_BYTES};
    makecontext(&fiber->context, live, 0);
    return fiber;
}

static void enter(struct fiber *fiber)
{
    assert(!running);
    running = fiber;
    swap(&outside, &fiber->context);
    running = NULL;
    if (fiber->done)
        TAILQ_INSERT_TAIL(&waiting, fiber, link);
    else
        TAILQ_INSERT_HEAD(&idle, fiber, link);
}

void fiber_start(void (*run)(void *), void *argument)
{
    struct fiber *fiber = TAILQ_FIRST(&idle);

    if (fiber)
        TAILQ_REMOVE(&idle, fiber, link);
    else
        fiber = fiber_new();
    fiber->run = run;
    fiber->argument = argument;
    enter(fiber);
}

void fiber_wait(const bool *done)
{
    assert(running);
    running->done = done;
    if (!*done)
        swap(&running->context, &outside);
}

bool fibers_resume(void)
{
    for (struct fiber *fiber = TAILQ_FIRST(&waiting), *next; fiber; fiber = next) {
        next = TAILQ_NEXT(fiber, link);
        if (*fiber->done) {
            TAILQ_REMOVE(&waiting, fiber, link);
            enter(fiber);
        }
    }
    return !TAILQ_EMPTY(&waiting);
}
