"""SQLite databases for tests: their migrations, their files, and a Worker that calls them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any, Sequence

from .api import Api, ref
from .apps import DATABASE, App, artifact, bind, edge
from .data import call
from .host import Host

FOREVER = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) AS c FROM n"

# Makes all the calls of a request at once. A call is [binding, method, arguments], or the number of
# one of CASES, for arguments that JSON cannot carry.
WORKER = """
const CASES = [%s];
const outcome = (promise) => promise.then(
  (result) => result, (e) => ({error: e.name, message: e.message, real: e instanceof Error}));
export default {
  async fetch(request, env) {
    const start = (c) => typeof c === "number" ? CASES[c](env.DB) : env[c[0]][c[1]](...c[2]);
    return Response.json(await Promise.all((await request.json()).map((c) => outcome(start(c)))));
  },
};
"""


def counting(rows: int) -> str:
    """The start of a statement that has the table n(i), from 1 to `rows`."""
    return f"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT {rows}) "


def application_form(version: str = "0.2.0") -> str:
    return edge("SQLiteMigrationApplication", version)


def make_set(api: Api, files: dict[str, Any], version: str = "0.2.0") -> Any:
    return api.make(edge("SQLiteMigrationSet", version), artifact(api, files))


def start_migration(api: Api, database: Any, files: dict[str, Any], version: str = "0.2.0") -> Any:
    spec = {"database": ref(database), "migrationSet": ref(make_set(api, files, version))}
    return api.create(application_form(version), spec).ok()


def migrate(api: Api, database: Any, files: dict[str, Any], version: str = "0.2.0") -> Any:
    """The Operation, once it has ended either way."""
    return api.wait(start_migration(api, database, files, version), "succeeded", "failed")


def make_database(api: Api, schema: str, **fields: Any) -> Any:
    database = api.make(DATABASE, {}, **fields)
    api.wait(start_migration(api, database, {"1.sql": schema}))
    return database


def values(result: Any) -> list[Any]:
    """Every value of a result, row by row."""
    assert "rows" in result, result
    return [value for row in result["rows"] for value in row.values()]


def select(api: Api, database: Any, sql: str) -> list[Any]:
    return values(call(api, database, "inspect", sql=sql).ok()["result"])


def file_of(host: Host, database: Any) -> Path:
    return host.data / "databases" / f"{database['uid']}.db"


def connect(path: Any) -> "closing[sqlite3.Connection]":
    return closing(sqlite3.connect(path, isolation_level=None))


class Caller:
    """A deployed Worker with these bindings. Its methods call DB, and return result or error."""

    def __init__(self, api: Api, cases: Sequence[str] = (), **databases: Any):
        code = WORKER % ",".join(f"(db) => {case}" for case in cases)
        self.app = App(api).deploy(code, sqliteBindings=bind(**databases))

    def together(self, *calls: Any) -> list[Any]:
        return list(self.app.fetch("/", "POST", json.dumps(calls)).json())

    def call(self, method: str, *arguments: Any, binding: str = "DB") -> Any:
        return self.together([binding, method, arguments])[0]

    def execute(self, *arguments: Any) -> Any:
        return self.call("execute", *arguments)

    def query(self, *arguments: Any) -> Any:
        return self.call("query", *arguments)

    def transaction(self, *statements: Any) -> Any:
        return self.call("transaction", [{"sql": s} if isinstance(s, str) else s
                                         for s in statements])
