"""Throwaway databases, their size, and the floor of a row per result."""

import os
import sqlite3
import subprocess
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from serving import seconds

POSTGRES = os.environ.get("STEADY_TEST_POSTGRES")
ENGINES = ["SQLite", "Postgres"] if POSTGRES else ["SQLite"]


def psql(url: str, script: str) -> str:
    command = ["psql", "-qXAt", "-v", "ON_ERROR_STOP=1", url]
    return subprocess.run(command, input=script, text=True, check=True, capture_output=True).stdout


class Database(NamedTuple):
    engine: str
    location: str

    def run(self, script: str) -> None:
        if self.engine == "Postgres":
            psql(self.location, script)
        else:
            with closing(sqlite3.connect(self.location, isolation_level=None)) as connection:
                connection.executescript(
                    f"PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; {script}"
                )

    def size(self) -> int:
        """In bytes: every table and index, but no write-ahead log. Stop the server first."""
        if self.engine == "Postgres":
            tables = "SELECT SUM(pg_total_relation_size(relid)) FROM pg_stat_user_tables"
            return int(psql(self.location, tables))
        return Path(self.location).stat().st_size


@contextmanager
def new_database(engine: str, folder: str) -> Iterator[Database]:
    name = f"benchmark_{uuid.uuid4().hex}"
    if engine == "SQLite":
        yield Database(engine, f"{folder}/{name}.db")
        for file in Path(folder).glob(f"{name}.db*"):
            file.unlink()
    else:
        psql(f"{POSTGRES}/postgres", f"CREATE DATABASE {name}")
        yield Database(engine, f"{POSTGRES}/{name}")
        psql(f"{POSTGRES}/postgres", f"DROP DATABASE {name} WITH (FORCE)")


def row_per_result(engine: str, folder: str, results: int, runs: int) -> tuple[float, float]:
    """Results a second, and bytes a result. Each run is one transaction that copies rows inside the
    database, so the floor pays for no XML, no HTTP and no driver."""
    with new_database(engine, folder) as database:
        database.run(f"""
            CREATE TABLE staged AS
              WITH RECURSIVE ids(id) AS (
                SELECT 1 UNION ALL SELECT id + 1 FROM ids WHERE id < {results})
              SELECT id FROM ids;
            CREATE TABLE results (
              run INT, test INT, verdict SMALLINT, ms INT, PRIMARY KEY (run, test))
              {"WITHOUT ROWID" if engine == "SQLite" else ""};
            CREATE INDEX results_by_test ON results (test, run);
        """)
        copies = "".join(
            f"INSERT INTO results SELECT {run}, id, 3, id % 997 FROM staged;" for run in range(runs)
        )
        took = seconds(lambda: database.run(copies))
        database.run("DROP TABLE staged")
        return results * runs / took, database.size() / (results * runs)
