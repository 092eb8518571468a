"""Asks an Ollama server what it has."""

import re
from typing import Any

import httpx
from msgspec import Struct

from ..tracing.endpoints import without_credentials
from ..tracing.errors import SteplensError


class ModelFacts(Struct):
    supports_tools: bool | None
    num_ctx: int | None  # As configured, which is often far less than the model could take.


def _ask(url: str, path: str, body: Any = None) -> Any:
    try:
        reply = httpx.request("POST" if body else "GET", url.rstrip("/") + path, json=body, timeout=3)
        if reply.status_code == 404 and body:
            raise SteplensError(f"Ollama has no model {body['model']}: download it with `ollama pull {body['model']}`.")
        return dict(reply.raise_for_status().json())
    except httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError:
        place = without_credentials(url)
        raise SteplensError(
            f"Ollama does not answer at {place}: start it with `ollama serve`, or set OLLAMA_HOST."
        ) from None


def installed_models(url: str) -> list[str]:
    return sorted(model["name"] for model in _ask(url, "/api/tags").get("models") or ())


def model_facts(url: str, model: str) -> ModelFacts:
    shown = _ask(url, "/api/show", {"model": model})
    configured = re.search(r"num_ctx\s+(\d+)", shown.get("parameters") or "")
    return ModelFacts(
        "tools" in shown["capabilities"] if "capabilities" in shown else None,
        int(configured[1]) if configured else None,
    )
