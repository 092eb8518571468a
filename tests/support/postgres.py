"""A private PostgreSQL on loopback, for the tests that run on both databases."""

import glob
import os
import shutil
import subprocess
import tempfile
import uuid

import pytest

from .commands import free_port, missing


class Postgres:
    def __init__(self, programs, folder):
        self.programs, self.data, self.port = programs, f"{folder}/data", free_port()
        self.user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
        if self.user:
            shutil.chown(folder, self.user)
        self._run(
            "initdb", "-D", self.data, "-U", "steplens", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "--no-sync"
        )

    def _run(self, program, *arguments):
        subprocess.run(
            [f"{self.programs}/{program}", *arguments], user=self.user, cwd="/", check=True, stdout=subprocess.DEVNULL
        )

    def start(self):
        settings = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories= -c fsync=off -c max_connections=300"
        self._run("pg_ctl", "-D", self.data, "-o", settings, "-l", f"{self.data}/log", "-w", "start")

    def stop(self):
        self._run("pg_ctl", "-D", self.data, "-m", "fast", "-w", "stop")

    def new_database(self):
        name = f"t{uuid.uuid4().hex}"
        self._run("createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "steplens", name)
        return f"postgresql://steplens@127.0.0.1:{self.port}/{name}"


@pytest.fixture(scope="session")
def postgres():
    found = [*glob.glob("/usr/lib/postgresql/*/bin/initdb"), shutil.which("initdb")]
    if not found[0]:
        missing("PostgreSQL's server programs are not installed.")
    with tempfile.TemporaryDirectory() as folder:
        server = Postgres(os.path.dirname(found[0]), folder)
        server.start()
        yield server
        server.stop()


@pytest.fixture(params=["sqlite", "postgres"])
def either_database(request, isolated, monkeypatch):
    """Use before `database` or `traces`, as with `pytestmark = pytest.mark.usefixtures("either_database")`."""
    if request.param == "postgres":
        monkeypatch.setenv("STEPLENS_DB", request.getfixturevalue("postgres").new_database())
    return request.param
