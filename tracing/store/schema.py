"""The tables. All of a run's rows are keyed by its id; `docs/architecture.md` draws them."""

from typing import Any

from sqlalchemy import BigInteger, Column, Double, Index, Integer, LargeBinary, MetaData, Table, Text, text

metadata = MetaData()


def _key(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: Any = Text) -> Column[Any]:
    return Column(name, kind, nullable=False)


def _partial_index(name: str, column: str, where: str) -> Index:
    return Index(name, column, sqlite_where=text(where), postgresql_where=text(where))


# What was recorded

runs = Table(
    "runs",
    metadata,
    _key("id"),
    _required("at_us", BigInteger),  # When it started or, if that is unknown, when it arrived.
    _required("project"),
    _required("status"),
    _required("rules", Integer),  # The version of the rules behind its derived data; 0 after any change.
    _required("revision", BigInteger),  # Changes with every write, so that a reader never stores stale findings.
    Column("verdict", Text),
    Column("model", Text),
    Column("prompt", Text),  # The version of its main prompt.
    Column("started_us", BigInteger),
    Column("duration_ms", Double),
    Column("slowest_ms", Double),  # Its slowest call. The slowest calls of all are in the runs that lead by this.
    _required("model_calls", Integer),
    _required("tool_calls", Integer),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost_usd", Double),
    Column("problem", Text),  # The kind of its main finding.
    Column("conversation", Text),
    Column("origin", Text),
    Column("writer", Text),  # Whose lock shows that it is still being recorded.
    Column("mark", Text),
    _required("name"),
    _required("tags"),  # Each between newlines.
    Column("note", Text),
    Column("input", Text),  # The beginnings only, for lists.
    Column("output", Text),
    _required("detail"),
    Index("runs_by_time", "at_us", "id"),
    Index("runs_by_project", "project", "at_us"),
    Index("runs_by_model", "model", "at_us"),
    Index("runs_by_status", "status", "at_us"),
    Index("runs_by_verdict", "verdict", "at_us"),
    Index("runs_by_rules", "rules"),
    Index("runs_by_slowest", "slowest_ms"),
    _partial_index("runs_by_conversation", "conversation", "conversation IS NOT NULL"),
    _partial_index("runs_by_origin", "origin", "origin IS NOT NULL"),
    _partial_index("runs_by_mark", "mark", "mark IS NOT NULL"),
)

steps = Table(
    "steps",
    metadata,
    _key("run_id"),
    _key("number", Integer),
    _required("detail"),  # The step as JSON, with each text replaced by its number in `run_texts`.
    sqlite_with_rowid=False,
)

run_texts = Table(
    "run_texts",
    metadata,
    _key("run_id"),
    _key("number", Integer),  # Negative for schemas and settings, which search leaves out.
    Column("body", Text),  # A short text is here, and a long one in `texts`.
    Column("hash", LargeBinary),
    _partial_index("run_texts_by_hash", "hash", "hash IS NOT NULL"),
    sqlite_with_rowid=False,
)

texts = Table("texts", metadata, _key("hash", LargeBinary), _required("body"))

# Texts that a run had before it was written again. The next deletion removes those that no run has.
loose_texts = Table("loose_texts", metadata, _key("hash", LargeBinary), sqlite_with_rowid=False)

spans = Table(
    "spans",
    metadata,
    _key("run_id"),
    Column("settles_us", BigInteger),  # When it stops waiting for its root,
    Column("settles_as", Text),  # and the status that it then gets.
    _required("body", LargeBinary),
    _partial_index("spans_by_settling", "settles_us", "settles_us IS NOT NULL"),
)

# Derived from the above, and rebuilt when the rules change

calls = Table(
    "calls",
    metadata,
    _key("run_id"),
    _key("number", Integer),
    _required("kind"),
    _required("name"),
    _required("provider"),
    _required("failed", Integer),
    Column("duration_ms", Double),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cost_usd", Double),
    Column("first_token_ms", Double),
    Column("load_ms", Double),
    Column("prefill_ms", Double),
    Column("decode_ms", Double),
    sqlite_with_rowid=False,
)

findings = Table(
    "findings",
    metadata,
    _key("run_id"),
    _key("number", Integer),
    _required("kind"),
    _required("severity"),
    _required("cause"),
    _required("tool"),
    Column("step", Integer),
    # Newer SQLite takes this index to look up one run's findings too, which without `run_id` is quadratic.
    Index("findings_by_kind", "kind", "run_id", "cause", "tool"),
    sqlite_with_rowid=False,
)

savings = Table(
    "savings",
    metadata,
    _key("run_id"),
    _key("kind"),
    _key("subject"),
    _required("ms", Double),
    _required("tokens", BigInteger),
    sqlite_with_rowid=False,
)

versions = Table("versions", metadata, _key("id"), _required("kind"), _required("name"), _required("body"))

run_versions = Table(
    "run_versions",
    metadata,
    _key("run_id"),
    _key("version"),
    Index("run_versions_by_version", "version"),
    sqlite_with_rowid=False,
)

rollups = Table(
    "rollups",
    metadata,
    _required("hour", Integer),  # The first,
    _required("hours", Integer),  # and how many it covers: one, or a whole block.
    _required("project"),
    Column("model", Text),
    Column("prompt", Text),
    _required("kind"),
    _required("name"),
    _required("provider"),
    _required("totals", LargeBinary),  # Doubles, in the order of `rollups.TOTALS`.
    _required("durations", LargeBinary),  # Every one, as floats, so that percentiles are exact.
    Index("rollups_by_hour", "hours", "hour"),
)

changed_hours = Table("changed_hours", metadata, _key("hour", Integer))  # Their rollups are out of date.

# Everything that is not a run: jobs, saved setups, prices, datasets and the like

documents = Table(
    "documents",
    metadata,
    _key("collection"),
    _key("key"),
    _required("created_us", BigInteger),
    _required("body"),
)
