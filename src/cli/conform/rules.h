/*
 * The rules, in the order in which they are checked.
 *
 * GROUP(name, scope, rules...) stands for the function check_NAME(), which is skipped if CREATE or
 * one of those rules has failed: it would only say so again. RULE(ID, section, statement) has the
 * anchor of its section in the specification's HTTP page. Users see ID in lower case with dashes,
 * and their scripts depend on it: never rename one.
 */
#pragma once

// clang-format off
#define RULES(GROUP, RULE)                                                                         \
    GROUP(discovery, HOST)                                                                         \
    RULE(DISCOVERY_OPEN, "discovery", "Discovery answers 200 without authentication")              \
    RULE(DISCOVERY_VALID, "discovery", "Discovery is complete, and baseUrl is its origin's")       \
                                                                                                   \
    GROUP(authentication, HOST)                                                                    \
    RULE(AUTHENTICATION, "discovery", "A request without a valid credential gets 401")             \
                                                                                                   \
    GROUP(support, EACH_FORM)                                                                      \
    RULE(SUPPORT_ANSWER, "support", "Support echoes the URL and lists the Form's operations")      \
                                                                                                   \
    GROUP(unsupported, FIRST_FORM)                                                                 \
    RULE(SUPPORT_EXACT, "support", "Any other URL, however near, is plainly unsupported")          \
    RULE(UNSUPPORTED_FORM, "errors", "A create of such a Form gets 422 unsupported_form")          \
                                                                                                   \
    GROUP(lifecycle, EACH_FORM)                                                                    \
    RULE(CREATE, "create", "A valid create is accepted and succeeds")                              \
    RULE(READ, "read", "A Resource shows what was accepted, and is then idle")                     \
    RULE(OPERATION_READ, "operations", "An Operation can be read by its id")                       \
    RULE(UPDATE, "update", "A valid update succeeds, even if the spec is the same")                \
    RULE(GENERATION_STEP, "resources", "The generation starts at 1 and rises by 1 a change")       \
                                                                                                   \
    GROUP(deletion, EACH_FORM)                                                                     \
    RULE(DELETE, "delete", "A delete is accepted and succeeds")                                    \
    RULE(DELETED_GONE, "delete", "A deleted Resource is unlisted, and gets 404 or 410")            \
    RULE(NAME_RELEASED, "delete", "Its name is free again, and gets a new UID")                    \
                                                                                                   \
    GROUP(refusals, EACH_FORM, RULE_GENERATION_STEP)                                               \
    RULE(NAME_CONFLICT, "create", "A name in use gets 409 name_conflict")                          \
    RULE(INVALID_SPEC, "errors", "A spec that the Form forbids gets 422 invalid_spec")             \
    RULE(STALE_GENERATION, "update", "A stale generation gets 409 generation_conflict")            \
    RULE(REFUSAL_INERT, "operations", "A refused request changes nothing")                         \
                                                                                                   \
    GROUP(unknown, FIRST_FORM)                                                                     \
    RULE(UNKNOWN_ID, "read", "An unknown id is not found, and PUT creates nothing")                \
                                                                                                   \
    GROUP(envelopes, FIRST_FORM)                                                                   \
    RULE(STRICT_JSON, "common-format", "Bad JSON, duplicate keys and bad Unicode are refused")     \
    RULE(STRICT_ENVELOPE, "common-format", "An unknown, missing or mistyped field gets 400")       \
    RULE(NAME_GRAMMAR, "common-format", "A name outside the grammar gets 400")                     \
    RULE(KEY_REQUIRED, "retry", "A missing or malformed Idempotency-Key gets 400")                 \
    RULE(MEDIA_TYPE, "errors", "A body that is not application/json gets 415")                     \
    RULE(SIZE_LIMIT, "discovery", "A body over maxRequestBytes gets 413")                          \
    RULE(GENERATION_REQUIRED, "errors", "A missing generation gets 428, a malformed one 400")      \
                                                                                                   \
    GROUP(queries, FIRST_FORM)                                                                     \
    RULE(STRICT_QUERY, "common-format", "An unknown, repeated or malformed parameter gets 400")    \
    RULE(PAGE_LIMIT, "pagination", "A limit outside 1 to maxPageSize gets 400")                    \
    RULE(WRONG_METHOD, "errors", "A method that a route lacks is refused")                         \
                                                                                                   \
    GROUP(lists, FIRST_FORM)                                                                       \
    RULE(LIST_FILTERS, "list-resources", "Filters are exact, and all of them apply")               \
    RULE(PAGE_WALK, "pagination", "Cursors lead to every item once, in ascending order")           \
    RULE(CURSOR_BOUND, "pagination", "A cursor with other filters gets 400")                       \
                                                                                                   \
    GROUP(replay, EACH_FORM, RULE_GENERATION_STEP, RULE_DELETE)                                    \
    RULE(REPLAY_SAME, "retry", "The same key and request give the same Operation")                 \
    RULE(REPLAY_LATE, "retry", "They still do after later changes, and after deletion")            \
                                                                                                   \
    GROUP(equality, EACH_FORM, RULE_REPLAY_SAME)                                                   \
    RULE(REPLAY_EQUALITY, "retry", "Key order, spacing and 1 against 1e0 make no difference")      \
    RULE(KEY_CONFLICT, "retry", "Another request with the key gets idempotency_conflict")          \
                                                                                                   \
    GROUP(copies, EACH_FORM, RULE_REPLAY_SAME, RULE_GENERATION_STEP, RULE_DELETE)                  \
    RULE(RACE_COPIES, "retry", "Concurrent copies of a change are one Operation")                  \
                                                                                                   \
    GROUP(races, EACH_FORM, RULE_NAME_CONFLICT, RULE_STALE_GENERATION, RULE_GENERATION_STEP)       \
    RULE(RACE_NAME, "create", "Of concurrent creates of one name, one is accepted")                \
    RULE(RACE_UPDATE, "update", "Of concurrent updates of a generation, one is accepted")          \
                                                                                                   \
    GROUP(busy, EACH_FORM, RULE_NAME_CONFLICT, RULE_DELETE)                                        \
    RULE(RESOURCE_BUSY, "update", "An unfinished change makes the next 409 resource_busy")         \
    RULE(PHASE_UNFINISHED, "resources", "Meanwhile the phase is pending or deleting")              \
    RULE(NAME_HELD, "delete", "A name stays taken until its delete has finished")                  \
                                                                                                   \
    GROUP(references, EACH_FORM, RULE_DELETE, RULE_NAME_CONFLICT)                                  \
    RULE(REFERENCE_CHECKED, "create", "A reference to an unknown UID has no effect")               \
    RULE(NAME_ACROSS_FORMS, "resources", "A name is unique across Forms")                          \
    RULE(DEPENDENCY_CONFLICT, "delete", "A Resource in use gets 409 dependency_conflict")          \
                                                                                                   \
    GROUP(partial, EACH_FORM, RULE_READ, RULE_UPDATE, RULE_DELETE)                                 \
    RULE(PARTIAL_SHOWN, "operations", "A partial failure stays visible, in phase error")           \
    RULE(PARTIAL_CLEANED, "operations", "A delete of the same UID cleans it up")                   \
    RULE(PARTIAL_REPAIRED, "operations", "An update of the same UID repairs it")                   \
                                                                                                   \
    GROUP(principals, FIRST_FORM)                                                                  \
    RULE(KEY_PER_PRINCIPAL, "retry", "A key means nothing to another principal")                   \
    RULE(ISOLATION, "discovery", "Who may not read a Resource sees no trace of it")                \
    RULE(CURSOR_PER_PRINCIPAL, "pagination", "A cursor is refused to another principal")           \
                                                                                                   \
    GROUP(rotation, FIRST_FORM, RULE_REPLAY_SAME)                                                  \
    RULE(KEY_AFTER_ROTATION, "retry", "A key holds for each credential of its principal")          \
                                                                                                   \
    GROUP(offerings, EACH_FORM)                                                                    \
    RULE(OFFERINGS_ROUTE, "offerings", "Offerings are listed if advertised, and else 404")         \
    RULE(OFFERING_EXPLICIT, "offerings", "A create names an Offering exactly if they are on")      \
    RULE(OFFERING_CHANGED, "offerings", "A wrong revision gets 409 offering_changed")              \
                                                                                                   \
    GROUP(previews, EACH_FORM)                                                                     \
    RULE(PREVIEWS_ROUTE, "previews", "Previews are answered if advertised, and else 404")          \
    RULE(PREVIEW_VERDICT, "previews", "A preview tells valid input from invalid")                  \
    RULE(PREVIEW_INERT, "previews", "A preview makes, changes and reserves nothing")               \
                                                                                                   \
    GROUP(private, EACH_FORM)                                                                      \
    RULE(PRIVATE_CAPABILITY, "private-inputs", "Private inputs are refused unless advertised")     \
    RULE(PRIVATE_STRICT, "private-inputs", "An unknown name or a non-string is refused")           \
    RULE(PRIVATE_MATCHING, "retry", "Private inputs count in matching a replay")                   \
                                                                                                   \
    GROUP(replenishment, EACH_FORM)                                                                \
    RULE(REPLENISH_SAME, "replenish-inputs", "An unfinished Operation takes only its own inputs")  \
    RULE(REPLENISH_TERMINAL, "replenish-inputs", "A finished one gets 409 operation_terminal")     \
                                                                                                   \
    GROUP(loss, EACH_FORM, RULE_REPLAY_SAME, RULE_GENERATION_STEP, RULE_DELETE)                    \
    RULE(LOST_RESPONSE, "retry", "A change whose answer was lost happens once")                    \
    GROUP(restart, EACH_FORM, RULE_REPLAY_SAME, RULE_GENERATION_STEP, RULE_LOST_RESPONSE,          \
          RULE_DELETE)                                                                             \
    RULE(RESTART_KEEPS, "conformance", "What was accepted is there after a restart")               \
    RULE(RESTART_FINISHES, "conformance", "It is carried on without a replay")                     \
    RULE(RESTART_REPLAYS, "retry", "Keys give the same Operations as before")                      \
                                                                                                   \
    GROUP(responses, HOST)                                                                         \
    RULE(CONTENT_TYPE, "common-format", "Bodies are application/json, errors problem+json")        \
    RULE(NO_STORE, "common-format", "Authenticated responses have Cache-Control: no-store")        \
    RULE(CHALLENGE, "common-format", "401 has WWW-Authenticate, and 405 has Allow")                \
    RULE(PROBLEM_SHAPE, "errors", "An error is a Problem with the HTTP status")                    \
    RULE(DOCUMENT_SHAPE, "common-format", "Documents have their fields, of the right types")       \
    RULE(PAGE_SIZE, "pagination", "A page holds no more than its limit")                           \
    RULE(CHANGE_STATUS, "operations", "A change gets 202 while unfinished, and else 200")          \
    RULE(LOCATION, "operations", "Its Location is the Operation's absolute URL")                   \
    RULE(RETRY_AFTER, "operations", "A 202 has a positive Retry-After")                            \
    RULE(OPERATION_EFFECT, "operations", "effect, error and inputRequired fit the status")         \
    RULE(OPERATION_IDENTITY, "operations", "An Operation's UID, action and generation are fixed")  \
    RULE(STATUS_MOVES, "operations", "A status moves only as permitted; terminal is final")        \
    RULE(RETENTION, "retry", "retainUntil covers the replay window")                               \
    RULE(OBSERVATION, "resources", "observedGeneration is never ahead, and has its time")          \
    RULE(PRIVATE_SECRECY, "private-inputs", "No response has a private input, or its hash")        \
    RULE(CREDENTIAL_SECRECY, "errors", "No response has the credential")
// clang-format on

#define RULES_SKIP(...)
#define RULE_CONSTANT(id, ...) RULE_##id,
#define GROUP_CHECK(name, ...) void check_##name(struct run *run);

enum rule {
    NO_RULE,
    RULES(RULES_SKIP, RULE_CONSTANT) RULE_COUNT
};

struct run;

RULES(GROUP_CHECK, RULES_SKIP)

enum scope {
    SCOPE_HOST,       /* once, without a fixture */
    SCOPE_FIRST_FORM, /* once, since the Form makes no difference */
    SCOPE_EACH_FORM,
};

/* A group, or else a rule of the nearest group above it. The last row has no name. */
struct rule_row {
    const char *name;

    void (*check)(struct run *run);
    enum scope scope;
    enum rule after[4];

    enum rule rule;
    const char *section, *statement;
};

extern const struct rule_row rule_table[];
