"""The `.env` file of the current folder, for the commands and the dashboard."""

import os

from dotenv import dotenv_values

from .errors import SteplensError


def load_env_file(only_ours: bool = False) -> None:
    """The real environment wins. `only_ours` leaves a user's script to load the rest itself, or not."""
    try:
        values = dotenv_values(".env", encoding="utf-8-sig")
    except (OSError, UnicodeDecodeError):
        raise SteplensError("Cannot read .env in this folder: make it readable, and save it as UTF-8.") from None
    for name, value in values.items():
        if value is not None and (name.startswith("STEPLENS_") or not only_ours):
            os.environ.setdefault(name, value)
