"""What the Experiments and Tune pages both ask for: a dataset, an agent, its variants, and a go-ahead."""

from dataclasses import dataclass

import streamlit as st

from ...agent_core import workers
from ...agent_core.presets import DEFAULT_PRESET, all_presets
from ...agent_core.replay.plan import starting_point
from ...agent_core.requests import ForkRequest
from ...agent_core.setup import Setup
from ...experiments.cases import Case
from ...experiments.datasets import BUNDLED, dataset_references, load_dataset, name_of
from ...experiments.definition import Definition, Variant, address_of, digest, helper_model
from ...experiments.starting import sentences_ahead
from ...experiments.tune_records import TuneRequest
from ...tracing.analysis.versions import function_of
from ...tracing.diagnosis.lint import AgentText, recorded_text
from ...tracing.records import Json
from ...tracing.store.database import Database
from ...tracing.store.queries import get_run
from . import html, launch, view
from .model_form import model_form
from .setup_form import unchanged_text
from .tools_form import tools_form

_RECORDED, _OWN = "(recorded)", "(own)"


@dataclass
class Subject:
    """The cases, and the agent that every variant starts from."""

    name: str
    cases: list[Case]
    text: AgentText
    is_recorded: bool
    shared: Json  # Setup keys.

    def definition(self, variants: list[Variant], repeats: int, judge: Setup | None) -> Definition:
        return Definition(
            name=self.name,
            cases=self.cases,
            variants=variants,
            repeats=repeats,
            recorded=self.is_recorded,
            judge=judge,
            typed_keys=typed_keys(),
        )


def typed_keys() -> dict[str, str]:
    """They stay in this tab's memory, for resuming."""
    keys: dict[str, str] = st.session_state.setdefault("typed-keys", {})
    return keys


def subject_form(database: Database) -> Subject:
    references, asked = dataset_references(database), st.query_params.get("dataset")
    first = asked if asked in references else next(iter(references))
    first = BUNDLED + DEFAULT_PRESET if first.startswith(BUNDLED) and first != asked else first
    with st.container(horizontal=True):
        reference = st.selectbox("Dataset", references, references.index(first), dataset_label, width=320)
        cases = load_dataset(database, reference)
        run_id = next((case.run for case in cases if case.run), None)
        agents = {_RECORDED: "As recorded, with no tool running"} if run_id else {}
        has_code = launch.setup.agent or launch.setup.tools
        agents |= {_OWN: "Your own"} if has_code else {name: preset.title for name, preset in all_presets().items()}
        position = list(agents).index(name_of(reference)) if name_of(reference) in agents and not run_id else 0
        agent = st.selectbox("Agent", list(agents), position, agents.__getitem__, width=320, key=f"agent-{reference}")
    if agent == _RECORDED and run_id:
        run = get_run(database, run_id)
        return Subject(
            name_of(reference), cases, recorded_text(run, starting_point(run, ForkRequest(run_id))[0]), True, {}
        )
    text = unchanged_text(None if has_code else agent)
    return Subject(name_of(reference), cases, text, False, _fixed_observations(text) if has_code else {"preset": agent})


def dataset_label(reference: str) -> str:
    return name_of(reference) + (" (bundled)" if reference.startswith(BUNDLED) else "")


def _fixed_observations(text: AgentText) -> Json:
    if not text.tools:
        return {}
    with st.expander("Your tools run in every trial, unless you give them a fixed Observation here"):
        given = {
            name: st.text_input(
                view.plain(name), launch.setup.fixed.get(name, ""), placeholder="It runs", key=f"fixed-{name}"
            )
            for name in (function_of(tool)["name"] for tool in text.tools)
        }
    return {"fixed": {name: observation for name, observation in given.items() if observation}}


def model_choice(key: str, subject: Subject) -> Json:
    own = "As recorded" if subject.is_recorded else "Its own" if launch.setup.agent else None
    start = {} if subject.is_recorded else st.session_state.get("draft-A") or launch.setup.shareable()
    return _model(f"{key}-{own}", start, own)


def _model(key: str, start: Json, own: str | None) -> Json:
    changes, typed_key = model_form(key, start, own)
    if typed_key:
        typed_keys()[address_of(launch.with_page_changes(changes))] = typed_key
    return changes


def variant_form(key: str, subject: Subject, model: Json) -> Setup:
    text, start = subject.text, {} if subject.is_recorded else launch.setup.shareable()
    key, changes = f"{key}-{digest(text)}", subject.shared | model
    if not (subject.is_recorded or launch.setup.agent):
        changes["style"] = st.segmented_control(
            "Style",
            ["tools", "react"],
            default=start.get("style", "tools"),
            required=True,
            key=f"{key}-style",
            width="stretch",
        )
    prompt = st.text_area("Prompt", start.get("prompt", text.prompt or ""), key=f"{key}-prompt")
    changes["prompt"] = None if prompt == (text.prompt or "") else prompt
    if text.tools:
        with st.expander("Tools"):
            changes |= tools_form(key, {function_of(tool)["name"]: tool for tool in text.tools}, start)
    limits = {
        name: start[name] for name in ("max_steps", "max_total_tokens", "timeout", "on_parse_error") if name in start
    }
    if subject.is_recorded:  # Nothing of how the server was started applies to it.
        return Setup().changed(changes)
    return launch.with_page_changes(limits | changes)


def helper_form(key: str) -> Setup | None:
    """A judge or a writer."""
    changes = _model(key, {}, "None")
    return helper_model(launch.setup, changes) if changes["model"] else None


def judge_form(subject: Subject) -> Setup | None:
    if not any(case.criteria for case in subject.cases):
        return None
    with st.expander("The judge, for cases with criteria", expanded=True):
        return helper_form("judge")


def is_confirmed(database: Database, request: Definition | TuneRequest) -> bool:
    """Start appears only under the calls, the cost and the tools of exactly what it will start."""
    workers.warm_up()
    reviewed, sentences = st.session_state.get("reviewed", (None, []))
    if reviewed != digest(request):
        if st.button("Review", type="primary"):
            with st.spinner("Working out what it will take…"):
                st.session_state["reviewed"] = digest(request), sentences_ahead(database, request)
            st.rerun()
        return False
    view.show(html.notice([html.div(sentence) for sentence in sentences], tone="running"), key="ahead")
    return st.button("Start", type="primary", icon=":material/play_arrow:")
