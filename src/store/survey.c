#include "store/survey.h"

#include "base/clock.h"
#include "base/id.h"
#include "store/views.h"

#include <ctype.h>

enum {
    SEQS_A_MILLISECOND = 1000000,
    FIRST_ROWS = 256,    /* of a Space, that a search would rather sort than walk the names */
    NAMES_FOR_A_ROW = 4, /* that many cost as much to pass as one row does to read */
};

const char *const summary_state_names[STATE_ANY] = {"error", "drifted", "busy"};

/* clang-format off */
#define COLUMNS(X)                                                                                 \
    X(uid) X(space) X(name) X(former_name) X(form) X(generation) X(phase) X(last_operation)
#define SELECT "SELECT drifted" COLUMNS(AS_NAME) " FROM resources "

/* Of the Space ?1, and of the Form ?4 unless that is 0: a range of resources_by_place. */
#define PLACED                                                                                     \
    "name IS NOT NULL AND space = ?1"                                                              \
    " AND form BETWEEN ?4 AND CASE ?4 WHEN 0 THEN 2147483647 ELSE ?4 END"
/* Of the Space ?1, in resources_unsettled. Phase 1, idle, stands for drifted. */
#define UNSETTLED                                                                                  \
    "space = ?1 AND (phase <> 1 OR drifted > 0) AND (phase <> 1 OR drifted = generation)"

/* ?3 is the pattern, ?5 and ?7 bound the name, and ?6 is the limit. `|| ''` keeps an index out. */
#define NAMED(name) " AND " name " > ?5 AND " name " <= ?7 AND lower(name) LIKE ?3 ESCAPE '!'"
#define UNSORTED "name || ''"
#define IN_PHASE(in)                                                                               \
    SELECT "WHERE " UNSETTLED " AND phase <= " in " AND (phase, name) > (" in ", ?5)"              \
    NAMED(UNSORTED) " AND " OF_FORM " ORDER BY phase, name LIMIT ?6"

/* Names are judged in their index: PostgreSQL would otherwise read the row of each that it passes. */
static const char by_name[] =
    "SELECT drifted" COLUMNS(AS_NAME) " FROM (SELECT name AS found FROM resources"
    " WHERE space || '' = ?1" NAMED("name") " ORDER BY name) AS names CROSS JOIN resources"
    " WHERE name = found AND space = ?1 AND " OF_FORM " ORDER BY found LIMIT ?6";
static const char by_place[] =
    SELECT "WHERE seq IN (SELECT seq FROM resources WHERE " PLACED NAMED(UNSORTED)
    " ORDER BY " UNSORTED " LIMIT ?6) ORDER BY " UNSORTED;
static const char by_trouble[] = IN_PHASE("?2");
/* Phases 0 and 2 are pending and deleting. */
static const char by_work[] =
    "SELECT * FROM (" IN_PHASE("0") ") AS pending UNION ALL"
    " SELECT * FROM (" IN_PHASE("2") ") AS deleting ORDER BY name LIMIT ?6";

#define NEIGHBOURS(near, far)                                                                      \
    SELECT "WHERE seq IN (SELECT " far " FROM links WHERE " near " = ? ORDER BY " far " DESC"      \
    " LIMIT ?) ORDER BY seq DESC"

/* The principals of the Space ?1's Operations in a status, by one probe of the index for each. */
#define ASKERS(status)                                                                             \
    "askers" #status " (who) AS (SELECT " NEXT_PRINCIPAL("?1", #status, "''") " UNION ALL"         \
    " SELECT " NEXT_PRINCIPAL("?1", #status, "who") " FROM askers" #status " WHERE who <> '')"
/* Each count is one range of that index. */
#define ACCEPTED(status)                                                                           \
    "(SELECT CAST(sum((SELECT count(*) FROM operations WHERE space = ?1 AND status = " #status     \
    " AND principal = who AND seq >= start AND seq < start + ?3)) AS bigint) FROM askers" #status ")"
/* Statuses 4 and 5 are succeeded and failed. */
static const char tallied[] =
    "WITH RECURSIVE " ASKERS(4) ", " ASKERS(5) ", stretches (start) AS"
    " (SELECT ?2 UNION ALL SELECT start + ?3 FROM stretches WHERE start < ?4)"
    " SELECT start, " ACCEPTED(4) ", " ACCEPTED(5) " FROM stretches ORDER BY start";
/* clang-format on */

void store_mark_drift(struct txn *txn, const char *uid, int64_t generation)
{
    sql_exec(txn, "UPDATE resources SET drifted = ?2 WHERE seq = ?1 AND drifted <> ?2",
             V(id_seq(uid)), V(generation));
}

static bool read_summary(struct rows *rows, struct summary *record)
{
    if (!rows_next(rows))
        return false;

    int64_t drifted = row_int(rows);
    COLUMNS(AS_READ);
    record->drifted = drifted == record->generation && record->phase == PHASE_IDLE;
    return true;
}

static void collect_summaries(struct rows rows, struct buf *found)
{
    for (struct summary record; read_summary(&rows, &record);)
        buf_add(found, &record, sizeof record);
}

/* No rows are open by now, so a visit may use the store as it likes. */
static void visit_summaries(const struct buf *found, summary_visitor *visit, void *context)
{
    struct summary record;

    for (size_t at = 0; at < found->len; at += sizeof record)
        if (!visit(memcpy(&record, found->ptr + at, sizeof record), context))
            return;
}

bool store_get_summary(struct txn *txn, const char *uid, struct summary *record)
{
    AUTO_ROWS rows = sql_query(txn, SELECT "WHERE seq = ? AND uid = ?", V(id_seq(uid)), V(uid));

    return read_summary(&rows, record);
}

static enum phase phase_of(enum summary_state state)
{
    return state == STATE_ERROR ? PHASE_ERROR : PHASE_IDLE;
}

struct hunt {
    struct txn *txn;
    const struct search *search;
    const char *pattern, *after, *end;
    struct buf found;
};

/* Adds those up to `until`, and returns whether the page is full. */
static bool hunt_with(struct hunt *hunt, const char *sql, const char *until)
{
    const struct search *search = hunt->search;
    size_t full = (size_t)search->span.limit * sizeof(struct summary);

    collect_summaries(sql_query(hunt->txn, sql, V(search->space), V(phase_of(search->state)),
                                V(hunt->pattern), V(search->form), V(hunt->after),
                                V((full - hunt->found.len) / sizeof(struct summary)), V(until)),
                      &hunt->found);
    hunt->after = until;
    return hunt->found.len == full;
}

static bool has_fewer_rows(const struct hunt *hunt, int64_t rows)
{
    return !sql_int(0, hunt->txn,
                    "SELECT 1 FROM resources WHERE " PLACED " ORDER BY form LIMIT ?2 OFFSET ?3",
                    V(hunt->search->space), V(1), V(rows), V(hunt->search->form));
}

/*
 * The index of names has every Space's, and that of places is in no order of names. So the two
 * take turns in growing steps, and a page costs about what the better one needs.
 */
static void hunt_by_turns(struct hunt *hunt)
{
    for (int64_t rows = FIRST_ROWS; !has_fewer_rows(hunt, rows); rows *= 4) {
        const char *until = sql_bytes(hunt->txn,
                                      "SELECT name FROM resources WHERE name > ? AND name < ?"
                                      " ORDER BY name LIMIT 1 OFFSET ?",
                                      V(hunt->after), V(hunt->end), V(rows * NAMES_FOR_A_ROW))
                                .ptr;

        if (hunt_with(hunt, by_name, until ? until : hunt->end) || !until)
            return;
    }
    hunt_with(hunt, by_place, hunt->end);
}

static const char *pattern_of(struct pool *pool, const char *part)
{
    AUTO_BUF text = {0};

    for (const char *c = part; *c; c++) {
        if (strchr("%_!", *c))
            buf_putc(&text, '!');
        /* No name has a byte past ASCII, and PostgreSQL refuses some. */
        buf_putc(&text, isascii(*c) ? (char)tolower(*c) : ' ');
    }
    return pool_printf(pool, "%%%s%%", buf_str(&text).ptr);
}

void store_search(struct txn *txn, const struct search *search, summary_visitor *visit,
                  void *context)
{
    struct pool *pool = txn_pool(txn);
    const char *prefix = search->prefix;
    int last = (int)strlen(prefix) - 1;
    /* No name has a '~', so one that ends in it bounds the prefix's names on each side. */
    struct hunt hunt = {txn, search, pattern_of(pool, search->part), search->span.after,
                        .end = pool_printf(pool, "%s~", prefix)};

    if (*prefix && !*hunt.after)
        hunt.after = pool_printf(pool, "%.*s%c~", last, prefix, prefix[last] - 1);
    if (search->state == STATE_ANY)
        hunt_by_turns(&hunt);
    else
        hunt_with(&hunt, search->state == STATE_BUSY ? by_work : by_trouble, hunt.end);
    visit_summaries(&hunt.found, visit, context);
    buf_free(&hunt.found);
}

void store_list_neighbours(struct txn *txn, const char *uid, bool inward, int64_t limit,
                           summary_visitor *visit, void *context)
{
    const char *sql = inward ? NEIGHBOURS("target", "source") : NEIGHBOURS("source", "target");
    AUTO_BUF found = {0};

    collect_summaries(sql_query(txn, sql, V(id_seq(uid)), V(limit)), &found);
    visit_summaries(&found, visit, context);
}

int64_t store_count_trouble(struct txn *txn, const char *space, enum summary_state state)
{
    return sql_int(0, txn,
                   "SELECT count(*) FROM resources WHERE " UNSETTLED " AND phase = ?2"
                   " AND name IS NOT NULL",
                   V(space), V(phase_of(state)));
}

int64_t store_count_status(struct txn *txn, const char *space, enum op_status status)
{
    return sql_int(0, txn, "SELECT count(*) FROM operations WHERE space = ? AND status = ?",
                   V(space), V(status));
}

void store_count_forms(struct txn *txn, const char *space,
                       void (*visit)(const char *url, int64_t count, void *), void *context)
{
    AUTO_ROWS rows = sql_query(txn,
                               "SELECT url, amount FROM (SELECT form, count(*) AS amount"
                               " FROM resources WHERE space = ? AND name IS NOT NULL GROUP BY form)"
                               " AS counts JOIN forms ON id = form ORDER BY url",
                               V(space));

    while (rows_next(&rows)) {
        const char *url = row_text(&rows);

        visit(url, row_int(&rows), context);
    }
}

void store_tally_operations(struct txn *txn, const char *space, int64_t milliseconds,
                            struct tally *tallies, int64_t count)
{
    int64_t width = milliseconds * SEQS_A_MILLISECOND, last = clock_now() / milliseconds * width;
    AUTO_ROWS rows =
        sql_query(txn, tallied, V(space), V(last - (count - 1) * width), V(width), V(last));

    for (struct tally *tally = tallies; tally < tallies + count && rows_next(&rows); tally++) {
        tally->start = row_int(&rows) / SEQS_A_MILLISECOND;
        tally->succeeded = row_int(&rows);
        tally->failed = row_int(&rows);
    }
}
