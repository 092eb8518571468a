"""The Streamlit app. `steplens serve` and `streamlit run dashboard.py` both start it."""

import os
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from starlette.middleware import Middleware

from steplens.agent_core.setup import Setup
from steplens.pages.parts import launch
from steplens.server import guard
from steplens.server.routes import RECEIVER, ROUTES
from steplens.tracing.environment import load_env_file


def main() -> None:
    from steplens.pages.parts.navigation import show_current_page

    show_current_page()


@asynccontextmanager
async def _announce(_: Any) -> AsyncIterator[None]:
    load_env_file()
    host, port = st.get_option("server.address") or "0.0.0.0", st.get_option("server.port")
    shown = "localhost" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    url = f"http://{shown}:{port}/"
    if os.environ.get("STEPLENS_TOKEN"):
        print(f"Steplens is at {url}?token=… with the token in STEPLENS_TOKEN.", flush=True)
    elif guard.is_shared() or not guard.is_loopback(host):
        print(f"Steplens is at {url}?token={guard.token()}\nAnyone with this token can read every run.", flush=True)
    else:
        print(f"Steplens is at {url}", flush=True)
    if launch.opens_browser:
        needs_token = guard.is_shared() or not guard.is_loopback(shown.strip("[]"))
        threading.Timer(0.3, webbrowser.open, [f"{url}?token={guard.token()}" if needs_token else url]).start()
    RECEIVER.warm_up()
    yield


app = st.App(main, routes=ROUTES, middleware=[Middleware(guard.Guard)], lifespan=_announce)


def serve(setup: Setup, host: str, port: int, opens_browser: bool) -> None:
    launch.setup, launch.opens_browser = setup, opens_browser
    if not (guard.is_loopback(host) or host.replace(".", "").isdigit() or ":" in host):
        os.environ["STEPLENS_HOSTS"] = f"{os.environ.get('STEPLENS_HOSTS', '')},{host}"
    settings = tomllib.loads((Path(__file__).parent / ".streamlit/config.toml").read_text("utf-8"))
    app.run(config=_flattened(settings) | {"server.address": host, "server.port": port})


def _flattened(table: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in table.items():
        flat |= _flattened(value, f"{prefix}{key}.") if isinstance(value, dict) else {prefix + key: value}
    return flat
