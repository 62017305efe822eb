#include "store/survey.h"

#include "base/clock.h"
#include "base/id.h"
#include "store/views.h"

#include <ctype.h>

enum {
    SEQS_A_MILLISECOND = 1000000
};

const char *const summary_state_names[STATE_ANY] = {"error", "drifted", "busy"};

/* clang-format off */
#define COLUMNS(X) X(uid) X(space) X(name) X(form) X(generation) X(phase) X(last_operation)
#define SELECT "SELECT troubled" COLUMNS(AS_NAME) " FROM resources "

/* Of a Resource in the Space ?1, whose phase is ?2. An index holds the few that were ever marked. */
#define TROUBLED "space = ?1 AND troubled > 0 AND troubled = resources.generation AND phase = ?2"

/* ?3 is the pattern, ?4 the Form, ?5 the last name, ?6 the limit. `|| ''` keeps an index out. */
#define SEARCH(condition, name)                                                                    \
    SELECT "WHERE " condition " AND " name " > ?5 AND lower(name) LIKE ?3 ESCAPE '!'"              \
    " ORDER BY " name " LIMIT ?6"
#define UNSORTED "name || ''"
#define LIVE "name IS NOT NULL AND "

static const char by_name[] = SEARCH(LIVE "space || '' = ?1", "name");
static const char by_form[] = SEARCH(LIVE "space = ?1 AND form = ?4", UNSORTED);
static const char by_trouble[] = SEARCH(TROUBLED " AND " OF_FORM, UNSORTED);
/* Phases 0 and 2 are pending and deleting. */
static const char by_work[] = SEARCH(LIVE "space = ?1 AND phase IN (0, 2) AND " OF_FORM, UNSORTED);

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

void store_mark_trouble(struct txn *txn, const char *uid, int64_t generation)
{
    sql_exec(txn, "UPDATE resources SET troubled = ?2 WHERE seq = ?1 AND troubled <> ?2",
             V(id_seq(uid)), V(generation));
}

static bool read_summary(struct rows *rows, struct summary *record)
{
    if (!rows_next(rows))
        return false;

    int64_t troubled = row_int(rows);
    COLUMNS(AS_READ);
    record->drifted = troubled == record->generation && record->phase == PHASE_IDLE;
    return true;
}

/* The rows are closed before the first visit, so that a visit may use the store as it likes. */
static void visit_summaries(struct rows rows, summary_visitor *visit, void *context)
{
    AUTO_BUF bytes = {0};
    struct summary record;

    while (read_summary(&rows, &record))
        buf_add(&bytes, &record, sizeof record);
    rows_close(&rows);
    for (size_t at = 0; at < bytes.len; at += sizeof record)
        if (!visit(memcpy(&record, bytes.ptr + at, sizeof record), context))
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

static const char *search_sql(const struct search *search)
{
    if (search->state == STATE_ANY)
        return search->form ? by_form : by_name;
    return search->state == STATE_BUSY ? by_work : by_trouble;
}

void store_search(struct txn *txn, const struct search *search, summary_visitor *visit,
                  void *context)
{
    AUTO_BUF pattern = {0};

    buf_putc(&pattern, '%');
    for (const char *c = search->part; *c; c++) {
        if (strchr("%_!", *c))
            buf_putc(&pattern, '!');
        /* No name has a byte past ASCII, and PostgreSQL refuses some. */
        buf_putc(&pattern, isascii(*c) ? (char)tolower(*c) : ' ');
    }
    buf_putc(&pattern, '%');
    visit_summaries(sql_query(txn, search_sql(search), V(search->space), V(phase_of(search->state)),
                              V(buf_str(&pattern).ptr), V(search->form), V(search->span.after),
                              V(search->span.limit)),
                    visit, context);
}

void store_list_neighbours(struct txn *txn, const char *uid, bool inward, int64_t limit,
                           summary_visitor *visit, void *context)
{
    const char *sql = inward ? NEIGHBOURS("target", "source") : NEIGHBOURS("source", "target");

    visit_summaries(sql_query(txn, sql, V(id_seq(uid)), V(limit)), visit, context);
}

int64_t store_count_trouble(struct txn *txn, const char *space, enum summary_state state)
{
    return sql_int(0, txn, "SELECT count(*) FROM resources WHERE " TROUBLED, V(space),
                   V(phase_of(state)));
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
