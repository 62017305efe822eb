/* What the files that list Resources share. */
#pragma once

#include "store/records.h"
#include "store/sql.h"

#define VIEW_COLUMNS "uid, offering, document"

/* The Spaces in which the principal ?1 has a permission; every Space if ?1 is NULL. */
#define SPACES_WITH(permissions)                                                                   \
    "(SELECT name FROM spaces WHERE ?1 IS NULL UNION ALL"                                          \
    " SELECT space FROM grants WHERE principal = ?1 AND permissions & " #permissions " <> 0)"

/* The value of ?1 above. */
static inline const char *restricted_to(const struct principal *viewer)
{
    return viewer && !viewer->admin ? viewer->name : NULL;
}

/* Visits rows of VIEW_COLUMNS, and closes them. */
void visit_views(struct rows rows, resource_visitor *visit, void *context);
