"""The Playground's settings for starting prompts, built-in tools, faults and memory. Each returns setup keys."""

import streamlit as st

from ...agent_core.react_prompt import STARTER_TITLES
from ...agent_core.setup import DEFAULT_MEMORY_TURNS, Setup
from ...tracing.records import Json
from . import view

_FAULTS = {
    "fail": "Fails",
    "fail:1": "Fails once",
    "hang": "Hangs",
    "slow": "Answers slowly",
    "empty": "Returns nothing",
}
_MEMORIES = {
    "all": "The whole conversation",
    "none": "None",
    "last": "The last few turns",
    "summary": "A running summary",
    "long_term": "Long-term, across conversations",
}


def style_form(key: str, draft: Json) -> Json:
    is_text = Setup(style=draft.get("style"), starter=draft.get("starter")).dialect and draft.get("style") != "tools"
    style = st.segmented_control(
        "Style",
        ["tools", "react"],
        default="react" if is_text else "tools",
        required=True,
        key=f"{key}-style",
        width="stretch",
        help="Native tool calls, or Thought and Action as text.",
    )
    titles = STARTER_TITLES if style == "react" else {"plain": "Plain", "strict": STARTER_TITLES["strict"]}
    names = list(titles)
    starter = st.selectbox(
        "Starter",
        names,
        names.index(draft["starter"]) if draft.get("starter") in names else 0,
        titles.__getitem__,
        key=f"{key}-starter-{style}",
        help="The starting prompt that follows yours. Each comes with a parser that can read its replies.",
    )
    return {"style": style, "starter": None if starter == names[0] else starter}


def extra_tools_form(key: str, draft: Json) -> list[str]:
    from ...agent_core.tools.catalog import BUILT_IN, TOOL_SETS

    titles = {name: f"{name} set ({len(tools)})" for name, tools in TOOL_SETS.items()} | {
        name: name for name in BUILT_IN
    }
    return st.multiselect(
        "Add built-in tools",
        list(titles),
        [name for name in draft.get("extra_tools", ()) if name in titles],
        titles.__getitem__,
        key=f"{key}-extra",
        placeholder="Singly, or by set",
        help="\n\n".join(view.plain(f"{name}: {', '.join(tools)}") for name, tools in TOOL_SETS.items()),
    )


def faults_form(key: str, draft: Json, tools: list[str], caches_by_default: bool) -> Json:
    earlier = {name: fault for name, fault in draft.get("faults", {}).items() if name in tools}
    faults = {}
    for name in st.multiselect("Break these", tools, list(earlier), key=f"{key}-broken-{hash(tuple(tools))}"):
        kinds = list(dict.fromkeys([*_FAULTS, earlier.get(name, "fail")]))
        faults[name] = st.selectbox(
            view.plain(f"Fault of {name}"),
            kinds,
            kinds.index(earlier.get(name, "fail")),
            lambda kind: _FAULTS.get(kind, kind),
            key=f"{key}-fault-{name}",
        )
    left, right = st.columns(2)
    seconds = float(draft["tool_timeout"]) if "tool_timeout" in draft else None
    timeout = left.number_input(
        "Timeout (s)", 0.001, None, seconds, 1.0, "%g", placeholder="none", key=f"{key}-patience"
    )
    retries = right.number_input("Retries", 0, 10, draft.get("tool_retries", 0), key=f"{key}-retries")
    caches = st.toggle("Cache repeated calls", draft.get("tool_cache", caches_by_default), key=f"{key}-cache")
    return {
        "faults": faults,
        "tool_timeout": timeout,
        "tool_retries": retries or None,
        "tool_cache": None if caches == caches_by_default else caches,
    }


def memory_form(key: str, draft: Json) -> Json:
    kinds = list(_MEMORIES)
    kind = st.selectbox(
        "Remembers", kinds, kinds.index(draft.get("memory", "all")), _MEMORIES.__getitem__, key=f"{key}-memory"
    )
    changes: Json = {"memory": None if kind == "all" else kind}
    if kind not in ("all", "none"):
        changes["memory_turns"] = st.number_input(
            "Turns kept word for word",
            1,
            None,
            draft.get("memory_turns"),
            placeholder=str(DEFAULT_MEMORY_TURNS),
            key=f"{key}-turns",
        )
    if kind == "long_term":
        text = "openai:NAME, ollama:NAME or keywords. By default, those of the provider if it has any."
        named = st.text_input(
            "Embeddings", draft.get("embeddings", ""), help=text, placeholder="default", key=f"{key}-embeddings"
        )
        changes["embeddings"] = named.strip() or None
    return changes
