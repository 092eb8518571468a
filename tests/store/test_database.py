import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import inspect
from support.records import reply, run_of

import steplens
from steplens.tracing.store.database import SCHEMA_VERSION, VERSION_TABLE, open_database
from steplens.tracing.store.derived import add_runs
from steplens.tracing.store.migrations.runner import migrate
from steplens.tracing.store.schema import metadata


def test_the_migrations_build_the_schema_that_a_new_database_gets(either_database, database):
    with database.engine.connect() as connection:
        migrate(connection)
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert (context.get_current_revision(), compare_metadata(context, metadata)) == (SCHEMA_VERSION, [])


def test_a_migration_that_is_killed_halfway_leaves_a_database_that_opens(database):
    add_runs(database, [run := run_of(reply("Hi."))])
    dies = """
import os
from steplens.tracing.store import database
from steplens.tracing.store.migrations import runner
def migrate(connection):
    connection.exec_driver_sql("ALTER TABLE runs RENAME TO half_done")
    os.kill(os.getpid(), 9)
database.SCHEMA_VERSION, runner.migrate = "9999", migrate
database.open_database().prepare()
"""
    assert subprocess.run([sys.executable, "-c", dies]).returncode == -9
    assert steplens.connect().run(run.id).output == "Hi."


def edit(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(statement)


def test_a_database_from_a_newer_release_is_refused(database):
    with database.write() as connection:
        connection.exec_driver_sql("SELECT 1")
    edit(database.path, "VACUUM INTO 'newer.db'")
    edit("newer.db", f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(steplens.SteplensError, match="newer Steplens"):
        steplens.connect("newer.db")


def test_another_programs_database_is_left_alone():
    edit("theirs.db", "CREATE TABLE orders (id)")
    with pytest.raises(steplens.SteplensError, match="another program"):
        steplens.connect("theirs.db")
    assert inspect(open_database("theirs.db").engine).get_table_names() == ["orders"]


@pytest.mark.parametrize(
    ("location", "said"),
    [
        ("text.db", "damaged"),
        ("text.db/inner.db", "Cannot write"),
        (".", "Cannot write"),
        ("mysql://x/y", "file path"),
        ("postgresql://me:hunter2@127.0.0.1:1/x", "check the server"),
    ],
)
def test_an_unusable_database_gets_a_plain_sentence(location, said):
    Path("text.db").write_text("not a database " * 100)
    with pytest.raises(steplens.SteplensError, match=said) as refusal:
        steplens.connect(location)
    assert "hunter2" not in str(refusal.value)


def test_a_path_and_its_url_are_one_database(tmp_path):
    assert open_database(f"sqlite:///{tmp_path}/数据 1.db") is open_database("数据 1.db")


def test_deleted_text_leaves_the_file(database, traces):
    gone = run_of(reply("short-secret"), input="long-secret " * 100, prompt="prompt-secret")
    add_runs(database, [gone, run_of(reply("Hi."))])
    traces.delete(gone.id)
    assert b"-secret" not in subprocess.check_output(["cat", database.path, f"{database.path}-wal"])
