"""An empty PostgreSQL database, to be the store of a Host or of a cluster."""

import atexit
import re
import subprocess
from functools import cache
from typing import Optional

from .postgres import Postgres, environment, program
from .waiting import PATIENCE, eventually


@cache
def shared_server() -> Postgres:
    """One for each pytest process, started when first needed. No test may stop it."""
    server = Postgres()
    atexit.register(server.close)
    return server.start()


class Database:
    def __init__(self, server: Optional[Postgres] = None):
        self.server = server or shared_server()
        self.url = self.server.new_database()
        self.name = self.url.rpartition("/")[2]

    def query(self, sql: str, **variables: object) -> list[list[str]]:
        return self.server.query(sql, self.url, **variables)

    def settled(self, sql: str) -> list[list[str]]:
        """A query of statistics, once every takod has gone: a session reports them as it ends."""
        eventually(lambda: self.query("SELECT count(*) FROM pg_stat_activity WHERE datname ="
                                      " current_database() AND application_name = 'takod'")
                   == [["0"]])
        return self.query(sql)

    def rows(self) -> dict[str, int]:
        """How many each of the Host's tables has."""
        counts = self.query("SELECT format('SELECT %L, count(*) FROM tako.%I', tablename, "
                            "tablename) FROM pg_tables WHERE schemaname = 'tako' \\gexec")
        return {table: int(count) for table, count in counts}

    def dump(self) -> bytes:
        """As SQL, without psql's own commands, some of which differ each time."""
        dump = subprocess.run([program("pg_dump"), self.url], env=environment(), check=True,
                              stdout=subprocess.PIPE, timeout=PATIENCE).stdout
        return re.sub(rb"(?m)^\\[a-z].*\n", b"", dump)

    def drop(self) -> None:
        self.server.query(f"DROP DATABASE IF EXISTS {self.name} WITH (FORCE)")
