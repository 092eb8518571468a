"""A variant made ready to be tried: built from code or a preset, or replayed from a recording."""

import dataclasses
from collections.abc import Callable
from functools import cache, partial

from msgspec.structs import replace

from ..agent_core.agents import build_agent, parts_of, text_of
from ..agent_core.models import build_model
from ..agent_core.replay.engine import run_fork
from ..agent_core.replay.plan import ForkPlan, plan_fork
from ..agent_core.requests import ForkRequest
from ..agent_core.running import RunContext, run_agent
from ..agent_core.setup import Setup
from ..tracing.diagnosis.lint import AgentText, recorded_text
from ..tracing.records import Prompt, Run
from ..tracing.store.database import Database
from ..tracing.store.queries import get_run
from .cases import Case
from .definition import Definition


class LiveSubject:
    def __init__(self, setup: Setup, typed_key: str | None) -> None:
        self.setup, self._key = setup, typed_key
        agent = build_agent(setup, typed_key)
        self._shared = None if setup.agent else agent  # The user's own may remember one trial in the next.

    def run(self, case: Case, context: RunContext, max_steps: int | None = None) -> str:
        setup = replace(self.setup, max_steps=max_steps or self.setup.max_steps)
        return run_agent(setup, case.input, dataclasses.replace(context, typed_key=self._key), agent=self._shared)

    def text(self) -> AgentText:
        return text_of(self.setup)

    def running_tools(self) -> list[str]:
        """The user's own tools that a trial may really run."""
        if not (self.setup.tools or self.setup.agent):
            return []
        tools = parts_of(self.setup)[1]
        if tools is None:
            return ["whichever your agent has"]
        offered = [tool.name for tool in tools] if self.setup.offer is None else self.setup.offer
        return [name for name in offered if name not in self.setup.fixed]


class RecordedSubject:
    """None of its tools ever runs."""

    def __init__(self, changes: Setup, definition: Definition, load_run: Callable[[str], Run]) -> None:
        self._changes, self._load_run, self._key = changes, load_run, definition.key_for(changes)
        self._only_run = definition.recorded if isinstance(definition.recorded, str) else None
        self._first_run = self._only_run or next(case.run for case in definition.cases if case.run)
        for case in {self._run_for(case): case for case in definition.cases}.values():
            self._plan(case)  # A change that some recording cannot take is refused before any call.
        self._first = self._plan(definition.cases[0])
        self.setup = self._first.setup
        build_model(self.setup, self._key)  # So is a key that is missing.

    def _run_for(self, case: Case) -> str:
        return self._only_run or case.run or self._first_run

    def _plan(self, case: Case) -> ForkPlan:
        source = self._load_run(self._run_for(case))
        question = None if case.input == source.input else case.input
        plan = plan_fork(ForkRequest(source.id, self._changes, question=question), self._load_run)
        plan.observations.insert(0, case.observations)
        return plan

    def run(self, case: Case, context: RunContext, max_steps: int | None = None) -> str:
        plan = self._plan(case)
        plan.setup = replace(plan.setup, max_steps=max_steps or plan.setup.max_steps)
        return run_fork(plan, dataclasses.replace(context, typed_key=self._key))

    def text(self) -> AgentText:
        plan = self._first
        call = replace(plan.call, index=0, prompt=Prompt(plan.messages), tools=plan.tools)
        return recorded_text(replace(plan.source, steps=[call], input=plan.request.question or plan.source.input), call)

    def running_tools(self) -> list[str]:
        return []


Subject = LiveSubject | RecordedSubject


def subject_maker(database: Database, definition: Definition) -> Callable[[Setup], Subject]:
    if definition.recorded:
        return partial(RecordedSubject, definition=definition, load_run=cache(partial(get_run, database)))
    return lambda setup: LiveSubject(setup, definition.key_for(setup))
