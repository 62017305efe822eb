#include "engine/problem.h"

#include <stdarg.h>
#include <stdio.h>

#define AS_ROW(name, code, status) [name] = {code, status},

static const struct {
    const char *name;
    unsigned status;
} codes[] = {PROBLEM_CODES(AS_ROW)};

int refuse(struct problem *problem, enum problem_code code, const char *format, ...)
{
    va_list args;

    problem->code = code;
    problem->operation_id = NULL;
    va_start(args, format);
    vsnprintf(problem->detail.message, sizeof problem->detail.message, format, args);
    va_end(args);
    return -1;
}

const char *problem_name(enum problem_code code)
{
    return codes[code].name;
}

unsigned problem_status(enum problem_code code)
{
    return codes[code].status;
}
