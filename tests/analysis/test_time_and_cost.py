import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.records import reply, result, run_of, turn

from steplens.tracing.analysis.prices import Price, cost_of
from steplens.tracing.analysis.savings import run_savings
from steplens.tracing.analysis.timing import critical_path, time_split

OPENAI = "https://api.openai.com/v1"


def test_parallel_steps_count_once_and_the_slowest_is_critical():
    asks = reply("", ms=1000, load_ms=500, prefill_ms=300, decode_ms=150)
    tools = [
        result("quick", {}, "a", ms=200, started_us=1_000_000),
        result("slow", {}, "b", ms=800, started_us=1_000_000),
    ]
    run = run_of(asks, *tools, reply("Done.", ms=400, first_token_ms=100), duration_ms=2300)
    assert time_split(run) == {
        "load": 500,
        "prefill": 300,
        "decode": 150,
        "model": 50,
        "first_token": 100,
        "streaming": 300,
        "tools": 800,
        "framework": 100,
    }
    assert [step.index for step, _ in critical_path(run)] == [0, 2, 3]


def test_a_tools_own_time_leaves_out_the_model_calls_within_it():
    run = run_of(result("delegate", {}, "a", ms=1000), reply("a", ms=700, parent=0, started_us=100_000))
    assert time_split(run) == {"model": 700, "tools": 300}


@given(
    st.lists(
        st.tuples(st.integers(0, 5000), st.integers(0, 3000), st.booleans(), st.integers(-3, 8)),
        min_size=1,
        max_size=12,
    )
)
def test_the_parts_add_up_to_the_whole(shapes):
    steps = [
        (reply("x", load_ms=900, decode_ms=40) if is_model else result("t", {}, "x")) for _, _, is_model, _ in shapes
    ]
    for index, (step, (start, length, _, parent)) in enumerate(zip(steps, shapes, strict=True)):
        step.started_us, step.duration_ms, step.parent = start * 1000, length, parent if 0 <= parent < index else None
    run = run_of(*steps)
    assert sum(time_split(run).values()) == pytest.approx(run.duration_ms, abs=0.05)
    assert all(ms > 0 for ms in time_split(run).values())


def test_the_three_largest_savings_count_nothing_twice():
    lost = reply(
        "Hm.", ms=5000, load_ms=3000, rejected_by="parser", dialect="react", input_tokens=100, output_tokens=10
    )
    run = run_of(lost, *turn("search", "x", "same", ms=1500), *turn("search", "x", "same", ms=1500), reply("Done."))
    assert [(s.kind, s.ms, s.tokens) for s in run_savings(run)] == [
        ("cold_start", 3000, 0),
        ("parse_errors", 2000, 110),
        ("repeated_calls", 1600, 0),
    ]


def test_an_oversized_observation_is_counted_in_every_later_prompt():
    run = run_of(*turn("fetch", "x", "word" * 5000), *turn("other", "y", "z"), reply("Done."))
    assert [(s.kind, s.subject, s.tokens) for s in run_savings(run)] == [("large_observation", "fetch", 2 * 4000)]


def call(name, endpoint, provider="openai", **tokens):
    return reply(
        name=name, provider=provider, endpoint=endpoint, **{"input_tokens": 100_000, "output_tokens": 100_000} | tokens
    )


def test_the_endpoint_decides_the_price():
    assert cost_of(call("gpt-4o-mini", OPENAI)) == pytest.approx(0.075)
    assert cost_of(call("gpt-4o-mini", OPENAI, cached_tokens=100_000)) == pytest.approx(0.0675)
    assert cost_of(call("deepseek-chat", "https://api.deepseek.com/v1")) > 0
    assert cost_of(call("deepseek-r1:7b", "http://localhost:11434/v1")) == 0
    assert cost_of(call("deepseek-r1:7b", "http://gpu-box:11434", "ollama")) == 0
    assert cost_of(call("gpt-4o-mini", "https://gateway.example/v1")) is None
    assert cost_of(call("gpt-4o-mini", OPENAI, input_tokens=None)) is None
    assert cost_of(call("mine", "https://gateway.example/v1", cached_tokens=50_000), Price(2, 4, 1)) == pytest.approx(
        0.55
    )
