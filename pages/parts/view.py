"""Puts our HTML on the page, and moves between pages."""

import re
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from ...tracing.records import new_id
from . import html

ASSETS = Path(__file__).with_name("assets")
PAGES = ("playground", "runs", "trace", "problems", "performance", "compare", "prompts", "experiments", "tune")


@cache
def component(name: str, markup: str) -> Any:
    script = (ASSETS / f"{name}.js").read_text("utf-8")
    return st.components.v2.component(f"steplens_{name}", html=markup, js=script, isolate_styles=False)


def page(name: str) -> StreamlitPage:
    """Its module loads when it is first opened. It has no icon, which the browser would fetch from Google."""

    def draw() -> None:
        import_module(f"steplens.pages.{name}").show()

    return st.Page(draw, title=name.capitalize(), url_path=name)


def go(address: str) -> NoReturn:
    """Takes an address from `html.href`."""
    show(html.tag("a", href=address, css="at-once"), key=new_id())
    st.stop()


def show(*children: Any, key: str) -> None:
    """`key` must be unique on the page."""
    mount = component("view", '<div class="sl stack"></div>')
    mount(data=str(html.join(children)), key=f"view-{key}".replace("__", "-"))


def show_error(message: object, key: str = "error") -> None:
    """Unlike `st.error`, this does not read the message as Markdown."""
    show(html.notice(str(message), tone="failed"), key=key)


def plain(text: str) -> str:
    """For a widget's label, which Streamlit reads as Markdown. An underscore within a word means nothing there."""
    return re.sub(r"(?<![^\W_])_|_(?![^\W_])|[!-/:-@\[-^`{-~]", lambda found: "\\" + found[0], " ".join(text.split()))
