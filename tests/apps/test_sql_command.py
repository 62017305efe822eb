"""tako sql"""

import pytest

from lib.apps import DATABASE
from lib.cli import Tako
from lib.data import call
from lib.sql import connect, counting, file_of, make_database, migrate, select

SCHEMA = "CREATE TABLE item (id INTEGER PRIMARY KEY,\r\n name, parent REFERENCES item)"
EVERYTHING = """
CREATE TABLE "odd "" name" (a, "b,c", rowid, twice AS (a || a));
INSERT INTO "odd "" name" (_rowid_, a) VALUES (5, NULL), (7, 0.1), (8, 2.0), (9, 9e999), (10, X''),
  (11, -9223372036854775808), (12, 'it''s; -- a' || char(13, 10)), (13, CAST(X'ff00' AS TEXT)),
  (14, 'two' || char(10) || 'lines'), (15, 1.0 / 3), (16, '');
CREATE TABLE first (later REFERENCES later);
CREATE TABLE later (id INTEGER PRIMARY KEY AUTOINCREMENT, body);
CREATE TABLE keyed (k PRIMARY KEY, v) WITHOUT ROWID;
CREATE VIRTUAL TABLE own USING fts5(body);
CREATE VIRTUAL TABLE external USING fts5(body, content = 'later');
CREATE VIRTUAL TABLE terms USING fts5vocab(own, row);
CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
CREATE TRIGGER indexed AFTER INSERT ON later BEGIN
  INSERT INTO external (rowid, body) VALUES (new.id, new.body);
  INSERT INTO keyed VALUES (new.id, 'seen');
END;
CREATE INDEX by_value ON keyed (v) -- a comment at the end
;
CREATE VIEW listed AS SELECT * FROM keyed;
INSERT INTO later VALUES (3, 'red fox'), (90, '');
INSERT INTO external (external, rowid, body) VALUES ('delete', 90, '');
DELETE FROM later WHERE id = 90;
INSERT INTO first VALUES (3);
INSERT INTO own (rowid, body) VALUES (8, 'blue jay');
INSERT INTO boxes VALUES (1, 2, 3);
ANALYZE;
"""
CONTENT = ['SELECT _rowid_, typeof(a), hex(a), hex(twice) FROM "odd "" name"',
           'SELECT a FROM "odd "" name" WHERE typeof(a) = \'real\'',
           "SELECT rowid, * FROM own('jay')", "SELECT rowid, * FROM external('fox')",
           *(f"SELECT * FROM {table}" for table in
             "first later listed terms boxes sqlite_sequence _tako_migrations".split())]


@pytest.fixture
def tako(tmp_path, api, shared_host):
    return Tako(tmp_path, shared_host, space=api.space)


def test_looking_and_writing(tako, api):
    make_database(api, SCHEMA, name="db")
    assert "No rows" in tako.run("sql", "query", "db", "SELECT * FROM item").stderr
    assert tako.json("sql", "execute", "db", "INSERT INTO item VALUES (?, ?, NULL)", "-p", "7",
                     "-p", '"a\\u001b[2Jb"') == {"rows": [], "rowsWritten": 1}
    table = tako.run("sql", "query", "db", "SELECT *, X'00' AS \"a,b\" FROM item").stdout
    assert "\x1b" not in table
    assert table.split()[:5] + table.split()[-2:] == [
        "id", "name", "parent", "a,b", "7", "NULL", "base64:AA=="]
    assert tako.json("sql", "query", "db", "SELECT id FROM item") == [{"id": 7}]
    assert tako.json("sql", "query", "db", "SELECT id, 8 AS id FROM item") == [
        {"id (column 1)": 7, "id": 8}]
    [row] = tako.json("sql", "query", "db", 'SELECT 1 AS a, 2 AS a, 3 AS "a (column 1)"')
    assert list(row.values()) == [1, 2, 3]
    assert tako.run("sql", "schema", "db").stdout == SCHEMA.replace("\r", "") + ";\n"
    assert "1.sql" in tako.run("sql", "ledger", "db").stdout
    assert "only reads" in tako.error("sql", "query", "db", "DELETE FROM item")
    assert "only a migration" in tako.error("sql", "execute", "db", "DROP TABLE item")
    assert "quotes" in tako.error("sql", "query", "db", "SELECT ?", "-p", "text")


def test_a_file_runs_whole_or_not_at_all(tako, api):
    database = make_database(api, SCHEMA, name="db")
    good = "\ufeff-- rows\r\nBEGIN;\r\nINSERT INTO item (name) VALUES (';'), ('b');\r\nCOMMIT;\r\n"
    for text, cause in [(good + "INSERT INTO\nitem VALUS (1)", "stdin:6: near"),
                        (good + "DROP TABLE item", "stdin:5: only a migration"),
                        (good + "BEGIN TRANSACTION;", "cut short"), (good + "ROLLBACK", "stdin:5")]:
        assert cause in tako.error("sql", "run", "db", "-", input=text)
    (tako.home / "wide.sql").write_text(good, encoding="utf-16")
    assert "wide.sql:1: the file must be UTF-8" in tako.error("sql", "run", "db", "wide.sql")
    for content, cause in [(b"-- a\rCREATE TABLE b (c);\r", "lines end in CR alone"),
                           (b"SQLite format 3\0\x10", "is a database, not SQL")]:
        (tako.home / "odd.sql").write_bytes(content)
        assert cause in tako.error("sql", "run", "db", "odd.sql")
    for word in "-5", "-- why\nSELECT 1":
        assert "put -- before" in tako.error("sql", "query", "db", word)
    assert "cannot read" in tako.error("sql", "run", "db", "absent.sql")
    assert tako.json("sql", "run", "db", "-", input=good) == {"statements": 1, "rowsWritten": 2}
    assert select(api, database, "SELECT name FROM item") == [";", "b"]


def content_of(path):
    with connect(path) as file:
        return [file.execute(sql).fetchall() for sql in CONTENT]


def test_an_export_loads_back_exactly(tako, api, shared_host):
    source = make_database(api, EVERYTHING, name="source")
    copy = api.make(DATABASE, {}, name="copy")
    text = tako.run("sql", "export", "source").stdout
    tako.run("sql", "load", "copy", "-", input=text)
    assert tako.run("sql", "export", "copy").stdout == text
    expected = content_of(file_of(shared_host, source))
    assert all(expected) and content_of(file_of(shared_host, copy)) == expected
    with connect(tako.home / "local.db") as local:
        local.executescript(text)
    assert content_of(tako.home / "local.db") == expected
    assert migrate(api, copy, {"1.sql": EVERYTHING, "2.sql": ""})["status"] == "succeeded"

    refusal = tako.error("sql", "load", "source", "-", input=text)
    assert "already has tables" in refusal and "--replace drops them" in refusal
    replace = ["-", "--replace", "--yes"]
    assert "2.sql has been applied" in tako.error("sql", "load", "copy", *replace, input=text)
    for bad, cause in [(text.removesuffix("COMMIT;\n"), "cut short"), ("", "no statement"),
                       (text + "DELETE FROM later", "a row of first")]:
        assert cause in tako.error("sql", "load", "source", *replace, input=bad)
    call(api, source, "execute", sql="DELETE FROM keyed").ok()
    tako.run("sql", "load", "source", *replace, input=text)
    assert content_of(file_of(shared_host, source)) == expected
    assert call(api, source, "execute", sql="DELETE FROM later").status == 400


def test_a_dump_by_sqlite_itself_loads(tako, api, shared_host):
    source = make_database(api, SCHEMA + "; INSERT INTO item VALUES (1, 'a', 2), (2, 'b', 1)")
    copy = api.make(DATABASE, {}, name="copy")
    with connect(file_of(shared_host, source)) as file:
        tako.run("sql", "load", "copy", "-", input="\n".join(file.iterdump()))
    assert select(api, copy, "SELECT name FROM item") == ["a", "b"]
    assert [entry["path"] for entry in tako.json("sql", "ledger", "copy")] == ["1.sql"]


def test_an_export_may_be_longer_than_any_answer(tako, api):
    make_database(api, "CREATE TABLE t (v); " + counting(5) +
                  "INSERT INTO t SELECT randomblob(500000) FROM n", name="source")
    api.make(DATABASE, {}, name="copy")
    text = tako.run("sql", "export", "source").stdout
    tako.run("sql", "load", "copy", "-", input=text)
    assert len(text) > 5000000 and tako.run("sql", "export", "copy").stdout == text


def test_an_export_never_leaves_something_out(tako, api):
    make_database(api, "CREATE VIRTUAL TABLE bare USING fts5(a, content = '')", name="db")
    assert "bare is a contentless" in tako.error("sql", "export", "db")
