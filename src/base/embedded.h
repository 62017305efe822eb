/* Files compiled into a program by tako_embed() in cmake/helpers.cmake. */
#pragma once

#include "base/str.h"

struct embedded {
    const char *path; /* NULL ends a table */
    const char *start, *end;
};

#define EMBED(label, file)                                                                         \
    __asm__(".pushsection .rodata\n" #label ": .incbin \"" file "\"\n" #label "_end: .byte 0\n"    \
            ".popsection");                                                                        \
    extern const char label[] __attribute__((visibility("hidden"))),                               \
        label##_end[] __attribute__((visibility("hidden")))

/* The file's content, which a NUL follows; `ptr` is NULL if the table has no such path. */
struct str embedded_find(const struct embedded *table, const char *path);

/* The Host's table: descriptors, documentation, the configuration's schema, migrations. */
extern const struct embedded host_files[];
