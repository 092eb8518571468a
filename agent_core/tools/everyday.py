"""The time in a zone, what to wear, and memos."""

import re
from datetime import datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Annotated
from zoneinfo import ZoneInfo, available_timezones

from langchain_core.tools import ToolException, tool

from ...tracing.units import shorten
from .effects import is_dry_run, keep

# Places that people name, and that name no zone themselves.
_ZONE_CITIES = {
    **dict.fromkeys(
        ("beijing", "china", "guangzhou", "shenzhen", "北京", "上海", "广州", "深圳", "杭州", "成都", "中国"),
        "shanghai",
    ),
    "香港": "hong_kong",
    "台北": "taipei",
    "东京": "tokyo",
    "首尔": "seoul",
    "新加坡": "singapore",
    "伦敦": "london",
    "巴黎": "paris",
    "柏林": "berlin",
    "纽约": "new_york",
    "洛杉矶": "los_angeles",
    "悉尼": "sydney",
    "san_francisco": "los_angeles",
    "delhi": "kolkata",
    "mumbai": "kolkata",
}
_OFFSET = re.compile(r"(?:utc|gmt)?([+-])(1[0-4]|0?\d)(?::?([0-5]\d))?")
_CLOTHES = {  # By the lowest temperature that each suits.
    26: "a T-shirt and shorts",
    18: "a shirt and light trousers",
    10: "a sweater and a light jacket",
    0: "a warm coat over a sweater",
    -100: "a down coat, a hat and gloves",
}


@tool
def get_time(zone: Annotated[str, "Such as Asia/Tokyo"]) -> str:
    """Get the current date and time in a time zone."""
    now = datetime.now(_zone(zone))
    return f"{now:%A %Y-%m-%d %H:%M} in {now.tzinfo} (UTC{now:%z})."


def _zone(text: str) -> tzinfo:
    name = "_".join(text.strip(" \n'\"").lower().split())
    if offset := _OFFSET.fullmatch(name):
        return timezone(int(f"{offset[1]}1") * timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0)))
    city = name.rpartition("/")[2]
    if found := _zones().get(name) or _zones().get(_ZONE_CITIES.get(city, city)):
        return ZoneInfo(found)
    raise ToolException(f"there is no time zone {text[:100]!r}. Write it like Asia/Shanghai or UTC+8.")


@cache
def _zones() -> dict[str, str]:
    names = sorted(available_timezones())
    return {name.rpartition("/")[2].lower(): name for name in names} | {name.lower(): name for name in names}


@tool
def clothing_advice(celsius: Annotated[float, "Temperature"], rain: Annotated[bool, "Is it wet?"] = False) -> str:
    """Say what to wear."""
    if not -100 <= celsius <= 60:
        raise ToolException(f"{celsius:g} °C is no air temperature. Give it in Celsius.")
    clothes = next(clothes for lowest, clothes in _CLOTHES.items() if celsius >= lowest)
    return f"At {celsius:g} °C, wear {clothes}." + " Take an umbrella and waterproof shoes." * rain


@tool
def write_memo(memo: Annotated[str, "The text"]) -> str:
    """Save a memo for later."""
    if not memo.strip():
        raise ToolException("the memo is empty.")
    if is_dry_run():
        return "Dry run: the memo was not saved."
    keep("memo", shorten(memo, 60), memo, "saved")
    return "The memo is saved in the local outbox."
