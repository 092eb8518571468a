"""The Playground's settings: everything in a setup that a page may change."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

import msgspec
import streamlit as st
from msgspec.structs import replace

from ...agent_core.checks import facts_for, lint_setup
from ...agent_core.ollama import ModelFacts
from ...agent_core.overrides import changed_schemas
from ...agent_core.presets import DEFAULT_PRESET, NO_PRESET, Preset, all_presets, get_preset
from ...agent_core.react_prompt import is_template, whole_prompt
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
from .agent_form import extra_tools_form, faults_form, memory_form, style_form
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


def unchanged_text(preset: str | None, language: str | None = None, extra_tools: Sequence[str] = ()) -> AgentText:
    """The prompt and tools of a preset, or of the user's code, which only a worker loads."""
    own = launch.setup
    chosen = {"preset": preset or own.preset, "language": language, "extra_tools": list(extra_tools)}
    setup = msgspec.json.encode(Setup(tools=own.tools, agent=own.agent).changed(chosen))
    if reference := own.agent or own.tools:
        return _users_text(setup, edits_near(reference))
    return _preset_text(setup)


@st.cache_resource(show_spinner="Loading your code…", max_entries=4)
def _users_text(setup: bytes, edits: int) -> AgentText:
    return msgspec.convert(call_in_worker(open_database(), TEXT_TASK, msgspec.json.decode(setup)), AgentText)


@st.cache_resource(show_spinner=False, max_entries=64)
def _preset_text(setup: bytes) -> AgentText:
    from ...agent_core.agents import text_of

    return text_of(msgspec.json.decode(setup, type=Setup))


def setup_form(database: Database, lane: str) -> ChosenSetup:
    """Raises SteplensError, after drawing itself, if what was entered is no setup."""
    draft, key = _draft(lane), f"{lane}{st.session_state.get(f'loads-{lane}', 0)}"
    changes = _agent_choice(lane, key, draft)
    preset = get_preset(changes["preset"]) if "preset" in changes else NO_PRESET
    model, typed_key = model_form(key, draft, own="Its own" if launch.setup.agent else None)
    changes |= model | ({} if launch.setup.agent else style_form(key, draft))
    prompt_place = st.container()
    with st.expander("Tools", expanded=bool(draft.get("describe"))):
        extra_tools = extra_tools_form(key, draft)
        text = unchanged_text(changes.get("preset"), changes.get("language"), extra_tools)
        tools = {function_of(tool)["name"]: tool for tool in text.tools}
        changes |= {"extra_tools": extra_tools} if extra_tools else {}
        if tools:
            changes |= tools_form(f"{key}-{hash(str(tools))}", tools, _with_new_tools(draft, extra_tools, list(tools)))
    with prompt_place:
        prompt = _prompt(lane, key, draft | changes, text)
    changes["prompt"] = None if prompt == (text.prompt or "") else prompt
    with st.expander("Faults and retries", expanded=bool(draft.get("faults"))):
        names = list(dict.fromkeys([*tools, *(name for member in preset.members.values() for name in member.tools)]))
        changes |= faults_form(key, draft, names, bool(preset.settings.get("tool_cache")))
    with st.expander("Memory"):
        changes |= memory_form(key, draft)
    with st.expander("Limits"):
        changes |= _limits(key, draft, changes.get("style") == "react", preset)
    draft = st.session_state[f"draft-{lane}"] = {
        name: value for name, value in changes.items() if value not in (None, {})
    }
    with st.expander("Saved setups"):
        _saved_setups(database, lane, key, draft)
    setup = launch.with_page_changes(changes)
    offered = changed_schemas(replace(setup, faults={}), tools)  # A fault may be in a tool of a team's member.
    changed = replace(text, prompt=prompt, tools=list(offered.values()), dialect=setup.dialect)
    return ChosenSetup(setup, typed_key, lint_setup(setup, changed, _facts(setup.model, setup.base_url)))


def _with_new_tools(draft: Json, extra_tools: list[str], tools: list[str]) -> Json:
    """A tool that was just added is offered, even if others have been taken away."""
    if "offer" not in draft or extra_tools == draft.get("extra_tools", []):
        return draft
    before = unchanged_text(draft.get("preset"), None, draft.get("extra_tools", ()))
    known = {function_of(tool)["name"] for tool in before.tools}
    return draft | {"offer": [*draft["offer"], *(name for name in tools if name not in known)]}


def _prompt(lane: str, key: str, draft: Json, text: AgentText) -> str:
    prompt: str = st.text_area(
        "Prompt", draft.get("prompt", text.prompt or ""), height=130, key=f"{key}-prompt-{hash(text.prompt)}"
    )
    is_partial = draft.get("style") == "react" and not is_template(prompt)
    if is_partial and st.button("Edit the whole template", type="tertiary", key=f"{key}-whole"):
        setup = Setup().changed({name: draft[name] for name in ("style", "starter")})
        given = {name: value for name, value in draft.items() if value is not None}
        _load(lane, given | {"prompt": whole_prompt(prompt, setup, text.tools)})
        st.rerun()
    return prompt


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
        kept = ("model", "base_url", "temperature", "num_ctx", "style", "starter", "language", "memory")
        _load(lane, {name: draft[name] for name in kept if name in draft} | {"preset": chosen})
        st.rerun()
    in_chinese = st.toggle(
        "中文提示词", draft.get("language") == "zh", key=f"{key}-language", help="The preset's prompts, in Chinese."
    )
    return {"preset": chosen, "language": "zh" if in_chinese else None}


def _limits(key: str, draft: Json, is_react: bool, preset: Preset) -> Json:
    usual_steps = preset.settings.get("max_steps", DEFAULT_MAX_STEPS)
    seconds = float(draft["timeout"]) if "timeout" in draft else None
    limits = {
        "max_steps": st.number_input(
            "Model calls", 1, None, draft.get("max_steps"), placeholder=str(usual_steps), key=f"{key}-steps"
        ),
        "max_total_tokens": st.number_input(
            "Tokens in all", 1, None, draft.get("max_total_tokens"), 1000, placeholder="no limit", key=f"{key}-tokens"
        ),
        "timeout": st.number_input(
            "Seconds", 0.1, None, seconds, 10.0, placeholder=f"{DEFAULT_TIMEOUT:g}", key=f"{key}-seconds"
        ),
    }
    if preset.critic:
        limits["max_rounds"] = st.number_input(
            "Rounds", 1, None, draft.get("max_rounds"), placeholder=str(preset.critic.max_rounds), key=f"{key}-rounds"
        )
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
