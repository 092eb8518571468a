"""Forecasts from Open-Meteo, or sample data for tests and the demo."""

import zlib
from datetime import date, timedelta
from typing import Annotated, Any

from langchain_core.tools import ToolException, tool

from ..current import is_offline
from .web import get_json

FORECAST_DAYS = 16
_GEOCODING_URL = "https://geocoding-api.open-meteo.com/v1/search"
_FORECAST_URL = "https://api.open-meteo.com/v1/forecast"
_DAILY = ("weather_code", "temperature_2m_min", "temperature_2m_max", "precipitation_probability_max")
_DAYS_AHEAD = {"": 0, "today": 0, "now": 0, "今天": 0, "tomorrow": 1, "明天": 1, "day after tomorrow": 2, "后天": 2}
# The lowest WMO code of each kind of weather.
_SKIES = {
    0: "clear",
    1: "partly cloudy",
    3: "overcast",
    45: "fog",
    51: "drizzle",
    61: "rain",
    71: "snow",
    80: "rain showers",
    85: "snow showers",
    95: "thunderstorms",
}


@tool
def get_weather(
    city: Annotated[str, "The city's name, such as Shanghai or 上海"],
    day: Annotated[str, "today, tomorrow, or a date as YYYY-MM-DD"] = "today",
) -> str:
    """Get the weather forecast for a city on a day."""
    city, when = city.strip(" \n'\""), _read_day(day)
    if not city:
        raise ToolException("name a city.")
    if is_offline():
        return _sample(city, when)
    place = _find(city)
    query = {"latitude": place["latitude"], "longitude": place["longitude"], "timezone": "auto"}
    daily = _get(_FORECAST_URL, query | {"daily": ",".join(_DAILY), "forecast_days": FORECAST_DAYS}).get("daily") or {}
    days = daily.get("time") or []
    wanted = days[when] if isinstance(when, int) and when < len(days) else str(when)  # "Today" is the city's own.
    if wanted not in days or any(daily[field][days.index(wanted)] is None for field in _DAILY[:3]):
        raise ToolException(
            f"there is no forecast for {day}. Forecasts cover today and the next {FORECAST_DAYS - 1} days."
        )
    name = ", ".join(filter(None, (place.get("name"), place.get("country"))))
    return _describe(name, wanted, *(daily[field][days.index(wanted)] for field in _DAILY)) + " (Open-Meteo)"


def _read_day(day: str) -> int | date:
    text = day.strip().lower().removeprefix("the ")
    try:
        return _DAYS_AHEAD[text] if text in _DAYS_AHEAD else date.fromisoformat(text)
    except ValueError:
        raise ToolException(f"cannot read the day {day!r}. Write today, tomorrow or YYYY-MM-DD.") from None


def _find(city: str) -> Any:
    query = {"name": city.partition(",")[0], "count": 1, "language": "en" if city.isascii() else "zh"}
    places = _get(_GEOCODING_URL, query).get("results")  # The key is absent when nothing matches.
    if not places:
        raise ToolException(f"found no city called {city!r}.")
    return places[0]


def _get(url: str, query: dict[str, Any]) -> Any:
    return get_json("the weather service", url, query, "STEPLENS_WEATHER_URL")


def _describe(place: str, day: str, code: int, low: float, high: float, rain_chance: int | None) -> str:
    sky = _SKIES[max(lowest for lowest in _SKIES if lowest <= code)]
    chance = "" if rain_chance is None else f", {rain_chance}% chance of rain"
    return f"{place} on {day}: {sky}, {low:g} to {high:g} °C{chance}."


def _sample(city: str, when: int | date) -> str:
    seed = zlib.crc32(f"{city.lower()} {when}".encode(errors="replace"))
    code, low = (0, 1, 3, 61, 80)[seed % 5], seed // 5 % 18
    day = date.today() + timedelta(when) if isinstance(when, int) else when
    return (
        _describe(city, str(day), code, low, low + 7, 80 if code > 50 else 10) + " (Sample data, not a real forecast.)"
    )
