"""Seeded property tests. Set FUZZ_EXAMPLES to a few thousand for a longer search."""

import json
import os
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support.spans import as_protobuf, request, weather_trace
from support.trace_files import CHATS, LOGS, MODEL_SPANS, langfuse_download, langsmith_records

from steplens.tracing.diagnosis.rules import diagnose
from steplens.tracing.errors import SteplensError
from steplens.tracing.formats import console, console_text, otlp
from steplens.tracing.formats.conventions import span_from
from steplens.tracing.formats.exporting import ENDINGS, export
from steplens.tracing.records import Run

fuzzing = settings(max_examples=int(os.environ.get("FUZZ_EXAMPLES", 150)), suppress_health_check=list(HealthCheck))

ODD = [
    None,
    True,
    -1,
    2**70,
    1e308,
    "",
    "0",
    "{",
    "[[]]",
    '{"a": 1}',
    "\ud83d",
    "\0",
    [],
    [[]],
    [None],
    [{}],
    {},
    {"type": []},
    {"role": 1},
    "tool",
]
SAMPLES = [
    *(chat for chat in CHATS.values() if not isinstance(chat, str)),
    *(request(span) for span in MODEL_SPANS.values()),
    *(request(*weather_trace()), langfuse_download(), langsmith_records()),
]
FRAGMENTS = [
    *(line + "\n" for log in LOGS.values() for line in log.split("\n")),
    *("Invoking: `a` with `{`\n", "Invalid Format: Missing 'Action:' after 'Thought:'", "Prompt after formatting:\n"),
    *(
        "Traceback (most recent call last):\n",
        "ValueError: Could not parse LLM output: `",
        "> Entering new LLMChain chain...",
    ),
]


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


def damaged(data, sample):
    copy = json.loads(json.dumps([sample]))
    for holder, key in data.draw(st.lists(st.sampled_from(list(places(copy))), min_size=1, max_size=3)):
        holder[key] = data.draw(st.sampled_from(ODD))
    return json.dumps(copy[0])


def assert_usable_or_explained(bring, traces, content):
    """ "Could not be read" is how an exception that nobody foresaw is reported."""
    try:
        runs, said = bring(content), bring.problems
    except SteplensError as error:
        runs, said = [], [str(error)]
    assert not any("could not be read" in problem for problem in said), said
    for run in runs:
        assert run.to_dict()["id"] and all(b"".join(export([run], kind)) for kind in ENDINGS)
    traces.delete(*(run.id for run in runs))


@fuzzing
@given(st.data())
def test_a_damaged_file_gives_usable_runs_or_a_plain_reason(bring, traces, data):
    assert_usable_or_explained(bring, traces, damaged(data, data.draw(st.sampled_from(SAMPLES))))


def test_a_damaged_export_gives_usable_runs_or_a_plain_reason(bring, traces):
    [run] = bring(request(*weather_trace()))
    exported = json.loads(b"".join(export([run], "jsonl")))
    traces.delete(run.id)
    fuzzing(given(st.data())(lambda data: assert_usable_or_explained(bring, traces, damaged(data, exported))))()


@fuzzing
@given(st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=5), max_size=40), st.booleans())
def test_any_log_gives_sound_runs(fragments, has_colours):
    log = "".join(fragments)
    for chain in console_text.chains_in(log if has_colours else console_text.without_colours(log)):
        run = diagnose(console.run_from_chain(Run("id", "", ""), chain))
        assert all(index is None or index < s.index for s in run.steps for index in (s.parent, s.requested_by))
        assert run.status != "running" and all(step.status != "running" for step in run.steps)


@fuzzing
@given(st.data())
def test_damaged_protobuf_is_read_or_refused(data):
    body = bytearray(as_protobuf(*weather_trace()))
    body[data.draw(st.integers(0, len(body) - 1))] = data.draw(st.integers(0, 255))
    spans = []
    with suppress(ValueError):
        spans = list(otlp.spans_in_protobuf(bytes(body)))
    assert [span_from(raw).id for raw in spans] == [raw.id for raw in spans]
