"""The Playground's settings: everything in a setup that a page may change."""

from dataclasses import dataclass
from typing import NoReturn

import msgspec
import streamlit as st
from msgspec.structs import replace

from ...agent_core.checks import facts_for, lint_setup
from ...agent_core.ollama import ModelFacts
from ...agent_core.overrides import changed_schemas
from ...agent_core.presets import DEFAULT_PRESET, all_presets
from ...agent_core.requests import TEXT_TASK
from ...agent_core.saved import prompt_as_changes, saved_setups
from ...agent_core.setup import DEFAULT_MAX_STEPS, DEFAULT_TIMEOUT, Setup
from ...agent_core.user_code import edits_near, file_of
from ...agent_core.workers import call_in_worker
from ...tracing.analysis.versions import Version, function_of
from ...tracing.diagnosis.lint import AgentText
from ...tracing.errors import SteplensError
from ...tracing.records import Finding, Json
from ...tracing.store.database import Database, open_database
from . import launch, view
from .model_form import model_form
from .tools_form import tools_form


@dataclass
class ChosenSetup:
    setup: Setup
    typed_key: str | None
    findings: list[Finding]


def open_in_playground(changes: Json) -> NoReturn:
    """`changes` are setup keys, laid over what the Playground's first setup holds now."""
    _load("A", _draft("A") | changes)
    view.go("playground")


def open_version(version: Version) -> NoReturn:
    if version.kind == "prompt":
        open_in_playground(prompt_as_changes(version.text))
    draft = _draft("A")
    for preset in (draft.get("preset"), *all_presets()):
        if any(function_of(tool)["name"] == version.name for tool in unchanged_text(preset).tools):
            open_in_playground({"preset": preset, "describe": draft.get("describe", {}) | {version.name: version.text}})
    raise SteplensError(
        f"The Playground has no tool {version.name}. Start Steplens with --tools FILE.py:NAME, or fork one of its runs."
    )


def _draft(lane: str) -> Json:
    """Widgets forget their values when their page is left, so these are kept apart."""
    first = st.session_state.get("draft-A") or launch.setup.shareable()
    return dict(st.session_state.setdefault(f"draft-{lane}", first))


def _load(lane: str, draft: Json) -> None:
    st.session_state[f"draft-{lane}"] = draft
    st.session_state[f"loads-{lane}"] = st.session_state.get(f"loads-{lane}", 0) + 1  # New keys make new widgets.


def unchanged_text(preset: str | None) -> AgentText:
    """The prompt and tools of a preset, or of the user's code, which only a worker loads."""
    own = launch.setup
    if reference := own.agent or own.tools:
        code = Setup(preset=own.preset, tools=own.tools, agent=own.agent)
        return _users_text(msgspec.json.encode(code), edits_near(reference))
    return _preset_text(preset)


@st.cache_resource(show_spinner="Loading your code…", max_entries=4)
def _users_text(setup: bytes, edits: int) -> AgentText:
    return msgspec.convert(call_in_worker(open_database(), TEXT_TASK, msgspec.json.decode(setup)), AgentText)


@st.cache_resource(show_spinner=False)
def _preset_text(preset: str | None) -> AgentText:
    from ...agent_core.agents import text_of

    return text_of(Setup(preset=preset))


def setup_form(database: Database, lane: str) -> ChosenSetup:
    """Raises SteplensError, after drawing itself, if what was entered is no setup."""
    draft, key = _draft(lane), f"{lane}{st.session_state.get(f'loads-{lane}', 0)}"
    changes = _agent_choice(lane, key, draft)
    text = unchanged_text(changes.get("preset"))
    model, typed_key = model_form(key, draft, own="Its own" if launch.setup.agent else None)
    changes |= model
    if not launch.setup.agent:
        style = st.segmented_control(
            "Style",
            ["tools", "react"],
            default=draft.get("style", "tools"),
            required=True,
            key=f"{key}-style",
            width="stretch",
            help="Native tool calls, or Thought and Action as text.",
        )
        changes["style"] = style
    prompt = st.text_area(
        "Prompt", draft.get("prompt", text.prompt or ""), height=130, key=f"{key}-prompt-{hash(text.prompt)}"
    )
    changes["prompt"] = None if prompt == (text.prompt or "") else prompt
    tools = {function_of(tool)["name"]: tool for tool in text.tools}
    if tools:
        with st.expander("Tools", expanded=bool(draft.get("describe"))):
            changes |= tools_form(f"{key}-{hash(str(tools))}", tools, draft)
    with st.expander("Limits"):
        changes |= _limits(key, draft, changes.get("style") == "react")
    draft = st.session_state[f"draft-{lane}"] = {name: value for name, value in changes.items() if value is not None}
    with st.expander("Saved setups"):
        _saved_setups(database, lane, key, draft)
    setup = launch.with_page_changes(changes)
    changed = replace(
        text,
        prompt=prompt,
        tools=list(changed_schemas(setup, tools).values()),
        dialect="react" if setup.style == "react" else None,
    )
    return ChosenSetup(setup, typed_key, lint_setup(setup, changed, _facts(setup.model, setup.base_url)))


@st.cache_resource(ttl=30, show_spinner=False)
def _facts(model: str | None, base_url: str | None) -> ModelFacts:
    return facts_for(Setup(model=model, base_url=base_url))


def _agent_choice(lane: str, key: str, draft: Json) -> Json:
    if reference := launch.setup.agent or launch.setup.tools:
        st.text(
            f"Your {'agent' if launch.setup.agent else 'tools'}: {file_of(reference).name}:{reference.rpartition(':')[2]}"
        )
        return {}
    presets = all_presets()
    current = draft["preset"] if draft.get("preset") in presets else DEFAULT_PRESET
    chosen = st.selectbox(
        "Agent", list(presets), list(presets).index(current), lambda name: presets[name].title, key=f"{key}-preset"
    )
    if chosen != current:
        kept = ("model", "base_url", "temperature", "num_ctx", "style")
        _load(lane, {name: draft[name] for name in kept if name in draft} | {"preset": chosen})
        st.rerun()
    return {"preset": chosen}


def _limits(key: str, draft: Json, is_react: bool) -> Json:
    seconds = float(draft["timeout"]) if "timeout" in draft else None
    limits = {
        "max_steps": st.number_input(
            "Model calls", 1, None, draft.get("max_steps"), placeholder=str(DEFAULT_MAX_STEPS), key=f"{key}-steps"
        ),
        "max_total_tokens": st.number_input(
            "Tokens in all", 1, None, draft.get("max_total_tokens"), 1000, placeholder="no limit", key=f"{key}-tokens"
        ),
        "timeout": st.number_input(
            "Seconds", 0.1, None, seconds, 10.0, placeholder=f"{DEFAULT_TIMEOUT:g}", key=f"{key}-seconds"
        ),
    }
    stops = is_react and st.toggle("Stop at a parse error", draft.get("on_parse_error") == "stop", key=f"{key}-parse")
    return limits | {"on_parse_error": "stop" if stops else None}


def _saved_setups(database: Database, lane: str, key: str, draft: Json) -> None:
    saved = saved_setups(database)
    name = st.text_input("Name for this setup", key=f"{key}-name").strip()
    if st.button("Save setup", key=f"{key}-save"):
        if not name:
            raise SteplensError("Give the setup a name first.")
        saved.put(name, Setup().changed(draft).shareable())
    if setups := saved.all():
        chosen = st.selectbox("Saved", list(setups), key=f"{key}-saved")
        with st.container(horizontal=True):
            if st.button("Load", key=f"{key}-load"):
                _load(lane, Setup().changed(setups[chosen]).shareable())
                st.rerun()
            if st.button("Delete", key=f"{key}-forget"):
                saved.delete(chosen)
                st.rerun()
