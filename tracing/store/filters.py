"""Which runs a query is about."""

import json
from typing import Any, get_args

from msgspec import Struct
from sqlalchemy import ColumnElement, Connection, exists, func, select, union_all

from ..diagnosis.rules import KINDS
from ..errors import SteplensError
from ..letters import rarest_in
from ..records import Status, Verdict
from ..redaction import storable
from .schema import calls, findings, run_texts, run_versions, runs, savings, texts

LONGEST_SEARCH = 1000
Condition = ColumnElement[bool]


class RunFilter(Struct, frozen=True, kw_only=True):
    search: str | None = None
    project: str | None = None
    status: str | None = None
    verdict: str | None = None
    model: str | None = None
    prompt: str | None = None  # The version of the run's main prompt.
    version: str | None = None  # Any prompt or description that the run used.
    finding: str | None = None
    cause: str | None = None  # With `finding`.
    tool: str | None = None  # With `finding`, the tool that it is about.
    called: str | None = None  # A model or tool that the run called.
    saving: str | None = None  # A kind of saving that it offers.
    tag: str | None = None
    conversation: str | None = None
    origin: str | None = None
    mark: str | None = None
    noted: bool = False
    since_us: int | None = None
    until_us: int | None = None

    def __post_init__(self) -> None:
        choices = {
            "status": get_args(Status),
            "verdict": get_args(Verdict),
            "finding": KINDS,
            "mark": ("right", "wrong"),
        }
        for field, allowed in choices.items():
            if getattr(self, field) not in (None, "", *allowed):
                raise SteplensError(f"There is no {field} {getattr(self, field)!r}: choose from {', '.join(allowed)}.")
        if len(self.search or "") > LONGEST_SEARCH:
            raise SteplensError(f"The search is too long: use at most {LONGEST_SEARCH:,} characters.")

    @property
    def given(self) -> set[str]:
        return {field for field in self.__struct_fields__ if getattr(self, field)}

    @property
    def reads_derived_data(self) -> bool:
        return bool(self.given & {"verdict", "prompt", "version", "finding", "called", "saving"})

    def conditions(self, connection: Connection, few_runs: bool = False) -> list[Condition]:
        """`few_runs` says that other conditions leave so few that it pays to search them one by one."""
        plain = ("project", "status", "verdict", "model", "prompt", "conversation", "origin", "mark")
        found = [runs.c[field] == storable(value) for field in plain if (value := getattr(self, field))]
        if self.since_us:
            found.append(runs.c.at_us >= self.since_us)
        if self.until_us:
            found.append(runs.c.at_us < self.until_us)
        if self.tag:
            found.append(func.replace(runs.c.tags, f"\n{storable(self.tag)}\n", "") != runs.c.tags)
        if self.noted:
            found.append(runs.c.note.is_not(None))
        if self.finding:
            found.append(exists().where(findings.c.run_id == runs.c.id, *self.finding_conditions()).correlate(runs))
        if self.version:
            found.append(
                exists()
                .where(run_versions.c.run_id == runs.c.id, run_versions.c.version == self.version)
                .correlate(runs)
            )
        if self.called:
            found.append(
                exists().where(calls.c.run_id == runs.c.id, calls.c.name == storable(self.called)).correlate(runs)
            )
        if self.saving:
            found.append(exists().where(savings.c.run_id == runs.c.id, savings.c.kind == self.saving).correlate(runs))
        if self.search:
            found.append(_mentions(connection, storable(self.search), few_runs))
        return found

    def finding_conditions(self) -> list[Condition]:
        given = {"kind": self.finding, "cause": self.cause, "tool": self.tool}
        return [findings.c[column] == storable(value) for column, value in given.items() if value]


def _mentions(connection: Connection, needle: str, few_runs: bool) -> Condition:
    spellings = {needle, json.dumps(needle, ensure_ascii=False)[1:-1]}  # Arguments are stored as JSON.

    def holds(column: Any) -> Condition:
        first, *others = [_contains(connection, column, spelling) for spelling in spellings]
        return first | others[0] if others else first

    links = select(run_texts.c.run_id).where(run_texts.c.number > 0)
    if few_runs:
        # Scalar subqueries, since PostgreSQL would turn a join within EXISTS into one scan of all text.
        long_one = select(texts.c.body).where(texts.c.hash == run_texts.c.hash).correlate(run_texts).scalar_subquery()
        first = links.where(run_texts.c.run_id == runs.c.id, holds(func.coalesce(run_texts.c.body, long_one))).limit(1)
        return first.correlate(runs).scalar_subquery().is_not(None) | (runs.c.id == needle) | holds(runs.c.note)
    long_ones = links.where(run_texts.c.hash.in_(select(texts.c.hash).where(holds(texts.c.body))))
    own = select(runs.c.id).where((runs.c.id == needle) | holds(runs.c.note)).correlate(None)
    return runs.c.id.in_(union_all(links.where(holds(run_texts.c.body)), long_ones, own))


def _contains(connection: Connection, column: ColumnElement[Any], needle: str) -> Condition:
    """Ignores letter case, and takes `%` and `_` as plain characters."""
    found: Condition
    has_only_ascii_cases = all(letter.isascii() or letter.lower() == letter.upper() for letter in needle)
    if connection.dialect.name != "sqlite":  # Folding only ASCII is several times as fast.
        found = (column.collate("C") if has_only_ascii_cases else column).ilike(_pattern(needle), escape="/")
    elif has_only_ascii_cases:
        found = column.like(_pattern(needle), escape="/")
        if start := needle.index(rarest_in(needle[:-2] or needle[0])):  # SQLite stops at every first character.
            found = column.like(_pattern(needle[start:]), escape="/") & found
    else:  # SQLite's LIKE knows only the cases of ASCII.
        found = column.op("GLOB", is_comparison=True)("*" + "".join(map(_any_case, needle)) + "*")
    return found


def _pattern(needle: str) -> str:
    return "%" + needle.replace("/", "//").replace("%", "/%").replace("_", "/_") + "%"


def _any_case(letter: str) -> str:
    forms = {form for form in (letter, letter.lower(), letter.upper()) if len(form) == 1}
    return f"[{''.join(forms)}]" if len(forms) > 1 or letter in "*?[" else letter
