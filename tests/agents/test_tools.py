from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from ddgs.engines.duckduckgo import Duckduckgo

from steplens.agent_core.outbox import outbox_in
from steplens.agent_core.tools import sandbox, web
from steplens.agent_core.tools.catalog import BUILT_IN

RESULT = '<div class="result__body"><h2>{0}</h2><a href="https://example.com/{0}">About {0}.</a></div>'


def use(tool, given):
    return BUILT_IN[tool].invoke(given)


@pytest.fixture
def online(service, monkeypatch):
    """Every outside client goes to the loopback service."""
    monkeypatch.delenv("STEPLENS_OFFLINE")
    monkeypatch.setenv("STEPLENS_WIKIPEDIA_URL", service.url)
    monkeypatch.setenv("STEPLENS_WEATHER_URL", service.url)
    monkeypatch.setattr(Duckduckgo, "search_url", service.url)
    return service


def test_wikipedia_gives_the_introduction_and_its_address(online):
    page = {"pageid": 1, "title": "长江", "extract": "亚洲最长的河流。", "fullurl": "https://example.com/1"}
    online.body = {"batchcomplete": True, "query": {"pages": [page]}}
    assert use("wikipedia", "长江 & 黄河") == "长江: 亚洲最长的河流。\nhttps://example.com/1"
    assert online.asked[0]["gsrsearch"] == "长江 & 黄河" and int(online.asked[0]["exchars"]) <= 1200
    assert online.headers_seen[0]["User-Agent"].startswith("Steplens/")


@pytest.mark.parametrize(
    ("status", "body", "said"),
    [
        (200, {"batchcomplete": True}, "Wikipedia has no article"),
        (200, {"error": {"code": "ratelimited", "info": "Slow down."}}, "Error: Wikipedia refused the request: Slow"),
        (429, "", "Error: Wikipedia has had too many requests"),
        (503, "", "Error: Wikipedia answered with HTTP status 503"),
        (200, "<html>", "Error: Wikipedia did not answer"),
        (200, {"other": 1}, "Error: Wikipedia's reply could not be read"),
    ],
)
def test_wikipedias_empty_replies_and_errors(online, status, body, said):
    online.status, online.body = status, body
    assert use("wikipedia", "Oslo").startswith(said)


def test_the_weather_services_reason_is_passed_on(online):
    online.status, online.body = 400, {"error": True, "reason": "Bad count."}
    assert use("get_weather", "Oslo") == "Error: the weather service refused the request: Bad count."


def test_search_gives_at_most_three_results(online):
    online.body = "<html>" + "".join(RESULT.format(f"page{n}") for n in range(6)) + "</html>"
    found = use("web_search", "上海 news").split("\n\n")
    assert len(found) == 3 and "page0\nAbout page0.\nhttps://example.com/page0" in found
    assert [asked["q"] for asked in online.asked] == ["上海 news"]


@pytest.mark.parametrize("status", [200, 202, 500])
def test_a_search_with_no_result_does_not_claim_that_nothing_exists(online, status):
    online.status, online.body = status, "<html></html>"
    assert (
        use("web_search", "x") == "Error: the search gave nothing: no page matches, or DuckDuckGo refused the request."
    )


@pytest.mark.parametrize("tool", ["wikipedia", "web_search", "get_weather"])
def test_each_client_has_a_timeout(online, monkeypatch, tool):
    monkeypatch.setattr(web, "TIMEOUT_SECONDS", 1 if tool == "web_search" else 0.1)
    online.seconds = 30
    assert use(tool, "Oslo").startswith("Error:")


@pytest.mark.parametrize("tool", ["wikipedia", "web_search"])
@pytest.mark.parametrize("query", [" ", "x" * 301])
def test_a_query_that_the_service_would_refuse_is_not_sent(online, tool, query):
    assert use(tool, query).startswith("Error:") and online.asked == []


@pytest.mark.parametrize("tool", ["wikipedia", "web_search"])
def test_offline_results_say_that_they_are_samples(tool):
    assert "8849" in use(tool, "Everest") and use(tool, "Zanzibar").startswith("Nothing found. (Sample data")


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("print('你好')\n6 * 7", "你好\n42"),
        ("```python\nprint(2**70)\n```", str(2**70)),
        ("x = 1", "The program printed nothing"),
    ],
)
def test_python(code, result):
    assert use("run_python", code).startswith(result)


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("import socket", "ModuleNotFoundError"),
        ("x = 'a' * 10**9", "MemoryError"),
        ("print('a' * 10**7)", "MemoryError"),
        ("while True: pass", "Error:"),
        ("import time\ntime.sleep(600)", "TimeoutError"),
    ],
)
def test_pythons_errors_and_limits(monkeypatch, code, said):
    if "while" in code:
        monkeypatch.setattr(sandbox, "WALL_SECONDS", 0.3)
    observation = use("run_python", code)
    assert observation.startswith("Error:") and said in observation


def test_python_sees_no_file_and_no_environment(tmp_path, monkeypatch):
    (tmp_path / "note.txt").write_text("private")
    monkeypatch.setenv("NOTE", "private")
    for code in (f"open({str(tmp_path / 'note.txt')!r}).read()", "import os\nos.getenv('NOTE')"):
        assert "private" not in use("run_python", code)
    assert use("run_python", f"open({str(tmp_path / 'new.txt')!r}, 'w').write('x')").startswith("Error:")
    assert not (tmp_path / "new.txt").exists()


def test_long_output_is_cut_and_says_so():
    observation = use("run_python", "print('a' * 10000)")
    assert len(observation) < 4100 and "6,001" in observation


@pytest.mark.parametrize("zone", ["Asia/Shanghai", "北京", "Asia/Beijing", "shanghai", "UTC+8"])
def test_the_time_in_a_zone(zone):
    before, said = datetime.now(ZoneInfo("Asia/Shanghai")), use("get_time", zone)
    assert any(f"{moment:%Y-%m-%d %H:%M}" in said for moment in (before, datetime.now(ZoneInfo("Asia/Shanghai"))))


def test_an_unknown_zone():
    assert use("get_time", "Mars/Olympus").startswith("Error: there is no time zone")


def test_clothing_follows_the_temperature_and_the_rain():
    assert use("clothing_advice", {"celsius": 30}) == "At 30 °C, wear a T-shirt and shorts."
    assert "down coat" in (wet := use("clothing_advice", {"celsius": -3, "rain": True})) and "umbrella" in wet
    assert use("clothing_advice", {"celsius": 95}).startswith("Error:")


def test_a_memo_is_kept_in_the_outbox(ask, database):
    ask("Save a memo: buy tea.")
    assert [(item.kind, item.body) for item in outbox_in(database).all().values()] == [
        ("memo", "Save a memo: buy tea.")
    ]
