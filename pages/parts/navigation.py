"""The frame around every page."""

from functools import cache

import streamlit as st

from ...tracing.errors import SteplensError
from .html import TONES
from .view import ASSETS, PAGES, page, show_error


@cache
def _style() -> str:
    tones = "".join(f"--{name}:{colour};" for name, colour in TONES.items())
    return f"<style>:root{{{tones}}}\n{(ASSETS / 'style.css').read_text('utf-8')}</style>"


def _home() -> None:
    st.switch_page(page("runs"))


def show_current_page() -> None:
    current = st.navigation(
        [st.Page(_home, title="Steplens", default=True, visibility="hidden"), *map(page, PAGES)], position="top"
    )
    st.set_page_config(f"{current.title} · Steplens", str(ASSETS / "icon.svg"), layout="wide")
    st.logo(str(ASSETS / "logo.svg"))
    st.html(_style())
    try:
        current.run()
    except SteplensError as error:
        show_error(error, key="page-error")
