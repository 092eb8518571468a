"""One JSON request to an outside service, with a failure put into words for the model."""

import os
from typing import Any

import httpx
from langchain_core.tools import ToolException

from ... import __version__

TIMEOUT_SECONDS = 10.0
_HEADERS = {"User-Agent": f"Steplens/{__version__} (a local debugger for LLM agents)"}  # Wikimedia asks for one.


def get_json(service: str, url: str, query: dict[str, Any], address_variable: str) -> dict[str, Any]:
    """The environment variable may name another server with the same routes."""
    if own_server := os.environ.get(address_variable):
        url = own_server.rstrip("/") + httpx.URL(url).path
    try:
        reply = httpx.get(url, params=query, headers=_HEADERS, timeout=TIMEOUT_SECONDS)
        if reply.status_code == 429:
            raise ToolException(f"{service} has had too many requests. Try again later.")
        if reply.status_code == 400:
            raise ToolException(f"{service} refused the request: {dict(reply.json()).get('reason')}")
        if not reply.is_success:
            raise ToolException(f"{service} answered with HTTP status {reply.status_code}, so there is no result.")
        return dict(reply.json())
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError) as error:
        raise ToolException(f"{service} did not answer ({type(error).__name__}), so there is no result.") from None
