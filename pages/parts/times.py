"""Times in the viewer's zone."""

from datetime import UTC, datetime, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import streamlit as st

from ...tracing.public import as_datetime
from ...tracing.units import UNKNOWN


def viewer_zone() -> tzinfo:
    try:
        return ZoneInfo(st.context.timezone or "UTC")
    except ZoneInfoNotFoundError, ValueError:
        return UTC


def local(time: int | str) -> datetime:
    """Takes microseconds, or ISO 8601."""
    return (datetime.fromisoformat(time) if isinstance(time, str) else as_datetime(time)).astimezone(viewer_zone())


def when(time: int | str | None) -> str:
    if time is None:
        return UNKNOWN
    moment = local(time)
    return f"{moment:%b %d, %H:%M:%S}" if moment.year == datetime.now(UTC).year else f"{moment:%b %d %Y, %H:%M}"
