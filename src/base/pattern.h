/* ECMA-262 regular expressions, as under the `u` flag but without backreferences. */
#pragma once

#include "base/error.h"
#include "base/str.h"

struct pattern;

struct pattern *pattern_compile(struct str source, struct error *error);
void pattern_free(struct pattern *pattern);
DEFINE_CLEANUP(struct pattern, pattern_free)

/* One thread's working memory for any number of searches. Starts zeroed. */
struct matcher {
    struct pcre2_real_match_data_8 *data;
    struct pcre2_real_match_context_8 *context;
};

void matcher_free(struct matcher *matcher);

enum match {
    MATCH_NO,
    MATCH_YES,
    MATCH_UNDECIDED, /* out of steps or memory, or the text is not UTF-8 */
};

/* Searches all of `text`. Takes its work from `steps`, and gives up once that is negative. */
enum match pattern_search(const struct pattern *pattern, struct str text, struct matcher *matcher,
                          int64_t *steps);
