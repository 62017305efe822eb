/* System calls that workerd has no use for, and that code which broke out of V8 would. */
#include "apps/sandbox/parts.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <sys/syscall.h>

/* workerd is built for these two. Elsewhere the filter matches nothing, so it allows nothing. */
#ifdef __aarch64__
#define ARCHITECTURE AUDIT_ARCH_AARCH64
#else
#define ARCHITECTURE AUDIT_ARCH_X86_64
#endif

#define X32_CALLS 0x40000000

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
/* As if the kernel lacked it, so that glibc falls back from clone3() to clone(). */
#define REFUSE BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | ENOSYS)
#define IF(test, value, skip) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, skip)
#define UNLESS(test, value) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 1, 0)
#define DENY(call) IF(BPF_JEQ, SYS_##call, 1), REFUSE

struct str system_call_filter(void)
{
    /* clang-format off */
    static const struct sock_filter program[] = {
        LOAD(arch), UNLESS(BPF_JEQ, ARCHITECTURE), REFUSE,
        LOAD(nr), IF(BPF_JGE, X32_CALLS, 1), REFUSE,

        DENY(unshare), DENY(setns), DENY(mount), DENY(clone3),
        DENY(ptrace), DENY(process_vm_readv), DENY(process_vm_writev),
        DENY(bpf), DENY(perf_event_open), DENY(userfaultfd), DENY(io_uring_setup),
        DENY(add_key), DENY(request_key), DENY(keyctl),
#ifdef SYS_fork
        DENY(fork), DENY(vfork),
#endif
        /* Threads, but no other process. */
        IF(BPF_JEQ, SYS_clone, 3), LOAD(args[0]), UNLESS(BPF_JSET, CLONE_THREAD), REFUSE,
        ALLOW,
    };
    /* clang-format on */
    return (struct str){(const char *)program, sizeof program};
}
