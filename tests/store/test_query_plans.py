import pytest
from sqlalchemy import select

from steplens.tracing.store.filters import RunFilter
from steplens.tracing.store.schema import runs


@pytest.mark.parametrize("field", ["finding", "version", "called", "saving"])
def test_a_filter_looks_at_each_runs_own_rows_only(database, field):
    """The inner loop has to seek by the run, or the query is quadratic."""
    with database.read() as connection:
        query = select(runs.c.id).where(*RunFilter(**{field: "loop"}).conditions(connection))
        sql = query.compile(connection, compile_kwargs={"literal_binds": True})
        *_, inner = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {sql}")
    assert "id=?" in inner.detail
