#include "engine/target.h"

#include <stdarg.h>
#include <stdio.h>

const char *const verb_names[] = {"apply", "reconcile", "observe"};
const char *const verdict_names[] = {"unknown", "succeeded", "failed", "retry", "unsent"};

void outcome_explain(struct outcome *outcome, enum verdict verdict, const char *code,
                     const char *format, ...)
{
    struct error reason;
    va_list args;

    va_start(args, format);
    vsnprintf(reason.message, sizeof reason.message, format, args);
    va_end(args);
    free(outcome->code);
    free_wiped(outcome->message);
    outcome->verdict = verdict;
    outcome->code = xstrdup(code);
    outcome->message = xstrdup(reason.message);
}

void outcome_free(struct outcome *outcome)
{
    json_decref(outcome->observed);
    json_decref(outcome->output);
    json_decref(outcome->state);
    free_wiped(outcome->code);
    free_wiped(outcome->message);
    *outcome = (struct outcome){0};
}
