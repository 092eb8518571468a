"""Builds chat models, and decides which key may go to which address."""

import os
from functools import cache
from typing import TYPE_CHECKING, Any

from ..tracing.endpoints import OPENAI_URL, ollama_url, openai_url, without_credentials
from ..tracing.errors import SteplensError
from ..tracing.records import Json
from ..tracing.redaction import redact_value
from .setup import DEFAULT_TIMEOUT, Setup

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

_NO_KEY = "not-needed"
_OPENAI_SETTINGS = (
    "temperature",
    "top_p",
    "seed",
    "max_tokens",
    "frequency_penalty",
    "presence_penalty",
    "reasoning_effort",
    "verbosity",
    "logit_bias",
)
_OLLAMA_SETTINGS = (
    "temperature",
    "top_p",
    "top_k",
    "seed",
    "num_ctx",
    "num_predict",
    "repeat_penalty",
    "repeat_last_n",
    "mirostat",
    "format",
    "reasoning",
)


def endpoint_of(setup: Setup) -> str:
    return setup.base_url or (ollama_url() if setup.provider == "ollama" else openai_url())


def same_endpoint(one: Setup, other: Setup) -> bool:
    return without_credentials(endpoint_of(one)) == without_credentials(endpoint_of(other))


def api_key_for(setup: Setup, typed_key: str | None = None) -> str | None:
    """The clients would send their own variable's key to any address, so they are always given one."""
    variable = setup.api_key_env
    if typed_key or variable:
        key = (typed_key or os.environ.get(variable or "", "")).strip()
        if not key:
            raise SteplensError(
                f"The environment variable {variable} is not set: put the key in it, or in a .env file."
            )
    else:
        is_ollama = setup.provider == "ollama"
        is_own = endpoint_of(setup).rstrip("/") == (ollama_url() if is_ollama else openai_url()).rstrip("/")
        key = os.environ.get("OLLAMA_API_KEY" if is_ollama else "OPENAI_API_KEY", "").strip() if is_own else ""
    if not key and endpoint_of(setup).rstrip("/") == OPENAI_URL:
        raise SteplensError("OpenAI needs a key: set OPENAI_API_KEY, in the environment or in a .env file.")
    if not (key.isascii() and key.isprintable()):
        raise SteplensError("The API key holds characters that no key has: copy it again.")
    redact_value(key)
    return key or None


def build_model(
    setup: Setup, typed_key: str | None = None, recorded: Json | None = None, streams: bool = True
) -> BaseChatModel:
    """`recorded` holds the settings of an earlier call, which stay unless the setup changes them."""
    if setup.provider in (None, "demo"):
        from .demo import DemoModel

        return DemoModel()
    settings = dict(recorded or {})
    limit = setup.max_tokens or settings.get("max_tokens") or settings.get("num_predict")
    changed = {"temperature": setup.temperature, "num_ctx": setup.num_ctx, "max_tokens": limit, "num_predict": limit}
    settings |= {key: value for key, value in changed.items() if value is not None}
    key = api_key_for(setup, typed_key)
    if setup.provider == "ollama":
        return _ollama(setup, key, {name: settings[name] for name in _OLLAMA_SETTINGS if name in settings})
    return _openai(setup, key, {name: settings[name] for name in _OPENAI_SETTINGS if name in settings}, streams)


def _ollama(setup: Setup, key: str | None, settings: Json) -> BaseChatModel:
    from langchain_ollama import ChatOllama

    client: Json = {"timeout": setup.timeout or DEFAULT_TIMEOUT, "verify": _certificates()}
    if key or os.environ.get("OLLAMA_API_KEY"):
        client["headers"] = {"authorization": f"Bearer {key or _NO_KEY}"}
    return ChatOllama(model=setup.model_name, base_url=endpoint_of(setup), client_kwargs=client, **settings)


def _openai(setup: Setup, key: str | None, settings: Json, streams: bool) -> BaseChatModel:
    from langchain_openai import ChatOpenAI

    options: dict[str, Any] = {"api_key": key or _NO_KEY, "timeout": setup.timeout or DEFAULT_TIMEOUT, **settings}
    if streams:
        options.update(streaming=True, stream_usage=True)
    if setup.max_tokens and endpoint_of(setup).rstrip("/") != OPENAI_URL:
        options["extra_body"] = {"max_tokens": setup.max_tokens}  # Other servers ignore OpenAI's newer name for it.
    return ChatOpenAI(model=setup.model_name, base_url=endpoint_of(setup), **options)


@cache
def _certificates() -> Any:
    """Loading them takes longer than all the rest of building a client."""
    import httpx

    return httpx.create_ssl_context()
