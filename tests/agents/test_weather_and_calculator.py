import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from steplens.agent_core.tools.catalog import BUILT_IN

FORECAST = {
    "time": ["2027-01-05", "2027-01-06"],
    "weather_code": [0, 63],
    "temperature_2m_min": [1.0, 2.5],
    "temperature_2m_max": [8.0, 9.0],
    "precipitation_probability_max": [0, 85],
}


@pytest.fixture
def open_meteo(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            place = {"name": "Oslo", "country": "Norway", "latitude": 59.9, "longitude": 10.7}
            body = (
                {"daily": FORECAST}
                if "/v1/forecast" in self.path
                else {"results": [place]}
                if "Oslo" in self.path
                else {}
            )
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.delenv("STEPLENS_OFFLINE")
        monkeypatch.setenv("STEPLENS_WEATHER_URL", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


def weather(**arguments):
    return BUILT_IN["get_weather"].invoke(arguments)


@pytest.mark.parametrize("day", ["tomorrow", "明天", "2027-01-06"])
def test_a_forecast(open_meteo, day):
    assert weather(city="Oslo", day=day).startswith(
        "Oslo, Norway on 2027-01-06: rain, 2.5 to 9 °C, 85% chance of rain."
    )


@pytest.mark.parametrize(
    "arguments", [{"city": "Nowhere"}, {"city": "Oslo", "day": "1999-01-01"}, {"city": "Oslo", "day": "soon"}]
)
def test_what_the_service_lacks_is_an_error(open_meteo, arguments):
    assert weather(**arguments).startswith("Error:")


def test_no_weather_is_made_up_when_the_network_fails(monkeypatch):
    monkeypatch.delenv("STEPLENS_OFFLINE")
    monkeypatch.setenv("STEPLENS_WEATHER_URL", "http://127.0.0.1:1")
    assert "did not answer" in weather(city="Oslo")


def test_offline_weather_says_that_it_is_a_sample():
    assert "Sample data" in weather(city="Oslo")


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        ("17*23", "391"),
        ("（1＋2）×3", "9"),
        ("2^10", "1024"),
        ("1,000 / 8", "125"),
        ("max(1,200)", "200"),
        ("0.1+0.2", "0.3"),
    ],
)
def test_arithmetic(expression, result):
    assert BUILT_IN["calculator"].invoke(expression) == result


@pytest.mark.parametrize(
    "expression", ["9**9**9", "1/0", "__import__('os')", "'a'*9", "(-8)**0.5", "1e308*10", "(" * 400]
)
def test_the_calculator_refuses_what_is_not_plain_arithmetic(expression):
    assert BUILT_IN["calculator"].invoke(expression).startswith("Error:")
