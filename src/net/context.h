/* Stacks, and the switch from one to another. */
#pragma once

#include <stddef.h>

/* A zeroed one stands for the thread's own stack. */
struct context {
    void *jump[5];
    void (*entry)(void); /* until it has been entered */
    void *stack;
    size_t size;
    void *address_state, *thread_state; /* the sanitizers' */
};

/* `entry` runs at the first switch to it, and never returns. */
void context_init(struct context *context, void (*entry)(void));
void context_free(struct context *context);
void context_switch(struct context *from, struct context *to);
