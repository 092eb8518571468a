"""Choosing a model, for the Playground and for forks."""

import streamlit as st

from ...agent_core.ollama import installed_models
from ...tracing.endpoints import ollama_url
from ...tracing.errors import SteplensError
from ...tracing.records import Json
from .view import show_error

_PROVIDERS = {"demo": "Demo", "ollama": "Ollama", "openai": "OpenAI"}
_OPENAI_MODELS = ["gpt-4o-mini", "gpt-4o", "gpt-4.1-mini", "gpt-5-mini"]


@st.cache_data(ttl=10, show_spinner=False)
def _ollama_models(url: str) -> list[str] | str:
    try:
        return installed_models(url)
    except SteplensError as error:
        return str(error)


def model_form(key: str, start: Json, own: str | None = None) -> tuple[Json, str | None]:
    """Returns setup keys, and the key that was typed. `own` names the choice of no model, where that is one."""
    providers = ({"own": own} if own else {}) | _PROVIDERS
    first, _, first_name = (start.get("model") or next(iter(providers))).partition(":")
    provider = st.segmented_control(
        "Provider",
        list(providers),
        default=first,
        required=True,
        format_func=providers.__getitem__,
        key=f"{key}-provider",
        width="stretch",
    )
    if provider not in ("ollama", "openai"):
        if provider == "demo":
            st.caption("A few rules that stand in for a model. It needs no key and no network.")
        return {
            "model": "demo" if provider == "demo" else None,
            "base_url": None,
            "temperature": None,
            "num_ctx": None,
            "max_tokens": None,
        }, None
    key, is_start = f"{key}-{provider}", provider == first
    choice = st.container()
    hint = ollama_url() if provider == "ollama" else "OpenAI, or any compatible URL"
    base_url = st.text_input(
        "Base URL",
        (start.get("base_url") if is_start else None) or "",
        placeholder=hint.rpartition("@")[2],
        key=f"{key}-url",
    ).strip()
    with choice:
        name = _model_name(key, provider, base_url, first_name if is_start else "")
    typed_key = None
    if provider == "openai":  # Its key depends on the address, so that a key typed for one never goes to another.
        text = "Kept in memory only. Without it, OPENAI_API_KEY goes to OpenAI and to no other address."
        typed_key = (
            st.text_input("API key", type="password", key=f"{key}-key-{base_url}", help=text, autocomplete="off")
            or None
        )
    left, right = st.columns(2)
    changes: Json = {"model": f"{provider}:{name or ''}", "base_url": base_url or None, "num_ctx": None}
    temperature = None if start.get("temperature") is None else float(start["temperature"])
    changes["temperature"] = left.number_input(
        "Temperature", 0.0, 2.0, temperature, 0.1, placeholder="default", key=f"{key}-temperature"
    )
    changes["max_tokens"] = right.number_input(
        "Tokens a reply", 1, None, start.get("max_tokens"), 64, placeholder="no limit", key=f"{key}-reply"
    )
    if provider == "ollama":
        changes["num_ctx"] = st.number_input(
            "Context size (num_ctx)", 1, None, start.get("num_ctx"), 1024, placeholder="default", key=f"{key}-context"
        )
    return changes, typed_key


def _model_name(key: str, provider: str, base_url: str, first: str) -> str | None:
    known = _ollama_models(base_url or ollama_url()) if provider == "ollama" else _OPENAI_MODELS
    if isinstance(known, str):
        show_error(known, key=f"{key}-down")
    elif not known:
        st.caption("Ollama has no model yet. Download one with `ollama pull qwen3:8b`.")
    names = list(dict.fromkeys(filter(None, [first, *([] if isinstance(known, str) else known)])))
    return st.selectbox(
        "Model",
        sorted(names),
        sorted(names).index(names[0]) if names else None,
        accept_new_options=True,
        key=f"{key}-model-{bool(names)}",
        placeholder="Type its name",
    )
