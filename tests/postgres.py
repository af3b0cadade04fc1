"""A real PostgreSQL server in a temporary folder."""

import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest

PASSWORD = "not-to-be-printed"
#: Options for a database in which "aa" sorts after "z". They need PostgreSQL 15.
DANISH = "LOCALE_PROVIDER icu ICU_LOCALE 'da'"

# The shell outlives a test run that is killed, sees its input close, and cleans up.
_SERVE = """
trap '"$BIN/pg_ctl" stop -s -D data -m "$STOP"; [ "$STOP" = fast ] || rm -rf "$PWD"' EXIT
trap '' PIPE
set -e
printf %s "$PASSWORD" >password
[ -d data ] ||
"$BIN/initdb" -D data -U admin --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N >log
while :; do
"$BIN/pg_ctl" start -s -w -D data -l log -o "$OPTIONS" </dev/null >&2 || { cat log >&2; exit 1; }
echo ready
read -r order && [ "$order" = stop ] || exit 0
"$BIN/pg_ctl" stop -s -w -D data -m fast
echo stopped
read -r _
done
"""


class Postgres:
    def __init__(self, port, shell):
        self.port = port
        self._shell = shell
        self._numbers = count(1)

    def url(self, database, role="app"):
        return f"postgresql://{role}:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def administer(self, statement):
        run_sql(self.url("postgres", "admin"), statement)

    @contextmanager
    def stopped(self):
        """Shuts the server down, and starts it again after the block."""
        self._order("stop", "stopped")
        try:
            yield
        finally:
            self._order("start", "ready")

    def _order(self, order, answer):
        print(order, file=self._shell.stdin, flush=True)
        assert self._shell.stdout.readline() == f"{answer}\n"

    @contextmanager
    def database(self, options="OWNER app"):
        """The URL of a new database, for a role with no special rights."""
        name = f"test_{next(self._numbers)}"
        self.administer(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        yield self.url(name)
        self.administer(f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


def run_sql(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True, client_encoding="utf8") as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@contextmanager
def running_postgres(keep=None):
    """`keep` names a folder in which the data outlives the server."""
    binaries = _find_binaries()
    if not (binaries and find_spec("psycopg") and os.name == "posix"):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("No PostgreSQL: this needs initdb on PATH, psycopg and a POSIX shell.")
    # Not under pytest's folder, which only its owner may enter: PostgreSQL refuses to be root.
    folder = Path(keep or tempfile.mkdtemp(prefix="tracekit-postgres-"))
    folder.mkdir(exist_ok=True)
    is_new = not (folder / "data").exists()
    user = "nobody" if os.geteuid() == 0 else None
    if user:
        shutil.chown(folder, user)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"-h 127.0.0.1 -p {port} -k '' -c fsync=off -c full_page_writes=off"
    variables = {"BIN": binaries, "OPTIONS": options, "PASSWORD": PASSWORD}
    with subprocess.Popen(
        ["sh", "-c", _SERVE],
        env={"PATH": os.defpath, "STOP": "fast" if keep else "immediate", **variables},
        cwd=folder,
        user=user,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as shell:
        assert shell.stdout.readline() == "ready\n", "PostgreSQL did not start"
        try:
            server = Postgres(port, shell)
            if is_new:
                server.administer(f"CREATE ROLE app LOGIN PASSWORD '{PASSWORD}'")
            yield server
        finally:
            shell.communicate("\n")


def _find_binaries():
    if on_path := shutil.which("initdb"):
        return Path(on_path).resolve().parent
    installed = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    newest = max(installed, key=lambda path: float(path.parts[-3]), default=None)
    return newest and newest.parent
