#include "cli/suggestion.h"

#include "base/suggest.h"

int hint_nearest(struct session *session, const char *word, const json_t *choices,
                 const char *prefix)
{
    struct suggestion suggestion = {.typed = str_of(word)};
    const char *name;
    json_t *unused;

    json_object_foreach((json_t *)choices, name, unused)
        suggestion_offer(&suggestion, name);
    return suggestion.best ? hint(session, "did you mean `%s%s`?", prefix, suggestion.best) : -1;
}
