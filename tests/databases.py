"""DuckDB, SQLite and a real PostgreSQL behind one interface, and the fixture `database` that gives each."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import pytest

_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN"}


def quoted(name):
    return '"' + name.replace('"', '""') + '"'


@dataclass
class Database:
    dialect: str
    connection: Any

    def load(self, frame, table="data", types=None):
        """A column has the type that `types` gives it, or that of its dtype, or else is text."""
        types = {name: _TYPES.get(dtype.kind, "TEXT") for name, dtype in frame.dtypes.items()} | (types or {})
        columns = ", ".join(f"{quoted(name)} {types[name]}" for name in frame)
        self.connection.execute(f"DROP TABLE IF EXISTS {quoted(table)}")
        self.connection.execute(f"CREATE TABLE {quoted(table)} ({columns})")
        rows = frame.astype(object).where(frame.notna(), None).to_numpy().tolist()
        marks = ", ".join(["%s" if self.dialect == "postgres" else "?"] * frame.shape[1])
        values = ", ".join([f"({marks})"] * len(rows))
        self.connection.execute(f"INSERT INTO {quoted(table)} VALUES {values}", [c for r in rows for c in r])

    def query(self, sql):
        cursor = self.connection.execute(sql)
        return pd.DataFrame(cursor.fetchall(), columns=[column[0] for column in cursor.description])


@pytest.fixture(scope="session")
def postgres():
    """The folder of a private cluster's socket. It listens on no port."""
    found = [shutil.which("initdb"), *sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)]
    if not (initdb := next(filter(None, found), None)):
        pytest.skip("PostgreSQL is not installed")
    user = "nobody" if os.geteuid() == 0 else None  # it will not run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are closed to other users
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [Path(initdb).resolve().with_name(program), "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "--username=tests", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        options = f"-c listen_addresses= -c unix_socket_directories={folder} -c fsync=off"
        run("pg_ctl", "start", "--log", f"{folder}/log", "--options", options)
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture(params=["duckdb", "sqlite", "postgres"])
def database(request):
    if request.param == "postgres":
        import psycopg

        folder = request.getfixturevalue("postgres")
        connection = psycopg.connect(host=folder, user="tests", dbname="postgres", autocommit=True)
    elif request.param == "duckdb":
        import duckdb

        connection = duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
    else:
        connection = sqlite3.connect(":memory:")
    with closing(connection):
        yield Database(request.param, connection)
