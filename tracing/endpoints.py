"""Where the providers' clients connect by default."""

import os
from functools import lru_cache
from urllib.parse import urlsplit

OPENAI_URL = "https://api.openai.com/v1"


def openai_url() -> str:
    return os.environ.get("OPENAI_API_BASE") or os.environ.get("OPENAI_BASE_URL") or OPENAI_URL


def ollama_url() -> str:
    """Reads OLLAMA_HOST as Ollama does: without a scheme, the port defaults to Ollama's own."""
    host = os.environ.get("OLLAMA_HOST", "").strip() or "127.0.0.1"
    if "://" in host:
        return host
    parts = urlsplit(f"http://{host}")
    name = "127.0.0.1" if parts.hostname in (None, "0.0.0.0") else parts.netloc.removesuffix(f":{parts.port}")
    return f"http://{name}:{parts.port or 11434}{parts.path}"


@lru_cache(maxsize=64)
def without_credentials(url: str) -> str:
    parts = urlsplit(url if "://" in url else f"http://{url}")
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"
