/* What the shared queries and each backend's pages have in common. */
#pragma once

#include "store/records.h"
#include "store/sql.h"
#include "wire/v1.h"

#define VIEW_COLUMNS "uid, offering, document"

/* clang-format off */
#define OPERATION_FIXED(X)                                                                         \
    X(id) X(resource_uid) X(previous) X(form) X(space) X(principal) X(action) X(generation)        \
    X(created_at) X(replay_key) X(fingerprint) X(input_names) X(inputs_tag)
#define OPERATION_CHANGING(X)                                                                      \
    X(status) X(effect) X(updated_at) X(retain_until) X(due) X(node) X(claim) X(attempts)          \
    X(resend) X(inputs) X(inputs_expire) X(kept) X(reason) X(message) X(resolved_by)
/* clang-format on */
#define OPERATION_COLUMNS(X) OPERATION_FIXED(X) OPERATION_CHANGING(X)
#define SELECT_OPERATIONS "SELECT revision" OPERATION_COLUMNS(AS_NAME) " FROM operations "

/* Whether ?1 sees a Space without a grant: an admin (NULL) those of v2, and the engine ('') all. */
#define SEES(space) "(?1 IS NULL AND " space " < '" V1_MARK "' OR ?1 = '')"

/* The Spaces in which ?1 has a permission. */
#define SPACES_WITH(permissions)                                                                   \
    "(SELECT name FROM spaces WHERE " SEES(                                                        \
        "name") " UNION ALL"                                                                       \
                " SELECT space FROM grants WHERE principal = ?1 AND permissions & " #permissions   \
                " <> 0)"

/* That ?1 has a permission in the Space of a row of the table. */
#define GRANTED(table, permissions)                                                                \
    "(" SEES(table ".space") " OR EXISTS (SELECT 1 FROM grants WHERE grants.principal = ?1"        \
                             " AND grants.space = " table ".space AND permissions & " #permissions \
                             " <> 0))"

/* Of a Resource: that ?1 may read it, and that its Form is ?4 unless that is 0. */
#define READABLE GRANTED("resources", 1)
#define OF_FORM "(?4 = 0 OR form = ?4)"

/*
 * Operations lie in one run of their index for each Space, status and principal. These are the runs
 * that ?1 may read, in the Space ?2 unless that is NULL, whose status has its bit in ?3.
 * If ?6 is 1, they are sought only in the Spaces that have unfinished Operations.
 */
/* clang-format off */
#define NEXT_PRINCIPAL(space, status, after)                                                       \
    "(SELECT min(principal) FROM operations"                                                       \
    " WHERE space = " space " AND status = " status " AND principal > " after ")"
#define MAY_FOLLOW(table)                                                                          \
    "(" GRANTED(table, 1) " OR " table ".principal = ?1 AND " GRANTED(table, 2) ")"
#define OPERATION_RUNS                                                                             \
    "(WITH RECURSIVE runs (space, status, principal) AS"                                           \
    " (SELECT visible.name, column1, " NEXT_PRINCIPAL("visible.name", "column1", "''")             \
    " FROM (SELECT name FROM spaces WHERE name = ?2 UNION ALL"                                     \
    " SELECT name FROM " SPACES_WITH(3) " AS granted WHERE ?2 IS NULL AND ?6 = 0 UNION ALL"        \
    " SELECT space FROM (SELECT name AS space FROM spaces WHERE unfinished > 0) AS busy"           \
    " WHERE ?6 = 1 AND " GRANTED("busy", 3) ") AS visible,"                                        \
    " (VALUES (0), (1), (2), (3), (4), (5)) AS statuses WHERE (?3 >> column1) & 1 = 1 UNION ALL"   \
    " SELECT space, status, " NEXT_PRINCIPAL("runs.space", "runs.status", "runs.principal")        \
    " FROM runs WHERE principal IS NOT NULL)"                                                      \
    " SELECT * FROM runs WHERE principal IS NOT NULL AND " MAY_FOLLOW("runs") ") AS runs"
/* clang-format on */

/* The value of ?1 above. */
static inline const char *restricted_to(const struct principal *viewer)
{
    if (!viewer)
        return "";
    return viewer->admin ? NULL : viewer->name;
}

/* Visits a row's VIEW_COLUMNS, from its next column on. */
bool visit_view(struct rows *rows, resource_visitor *visit, void *context);
/* Visits rows of VIEW_COLUMNS, and closes them. */
void visit_views(struct rows rows, resource_visitor *visit, void *context);
/* Reads the first row of SELECT_OPERATIONS, and closes the rows. */
bool read_first_operation(struct rows rows, struct operation *record);
