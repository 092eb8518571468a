import base64

import pytest
from support.spans import kinds, outline, request, span, weather_trace
from support.trace_files import MODEL_SPANS, NEWER, OLDER, TOOL, event

from steplens.tracing.prompts import messages_of
from steplens.tracing.records import Action


@pytest.mark.parametrize("convention", MODEL_SPANS)
def test_every_convention_gives_the_same_model_call(bring, convention):
    [run] = bring(request(MODEL_SPANS[convention]))
    [step] = run.steps
    assert (step.kind, step.name, step.provider, step.settings) == ("model", "tiny", "openai", {"temperature": 1})
    assert (step.input_tokens, step.output_tokens, step.actions) == (30, 5, [Action("add", {"a": 1}, "c1")])
    assert [(m.role, m.content) for m in messages_of(run, step)] == [("system", "Be brief."), ("user", "1 + 1?")]
    assert kinds(run) == ["truncated"]


@pytest.mark.parametrize("given", [{"gen_ai.tool.definitions": [TOOL]}, {"llm.tools.0.tool.json_schema": TOOL}])
def test_offered_tools_are_kept_in_one_format(bring, given):
    [run] = bring(request(span(1, None, "chat", 0, 5, OLDER | NEWER | given)))
    assert run.steps[0].tools == [{"type": "function", "function": TOOL}]


def test_plumbing_is_no_step_and_an_unknown_span_is_kept_whole(bring):
    query = span(8, 7, "SELECT orders", 3, 4, {"db.statement": "SELECT 1"}, events=[event("slow", {"rows": 3})])
    [run] = bring(request(*weather_trace(), span(7, 1, "RunnableSequence", 2, 5), query))
    [step] = run.of_kind("node")
    assert (step.name, step.parent, step.duration_ms) == ("SELECT orders", None, 1)
    assert step.labels == {"attributes": {"db.statement": "SELECT 1"}, "events": [{"name": "slow", "rows": 3}]}


def test_a_call_that_two_instrumentations_report_counts_once(bring):
    outer = span(
        1, None, "ChatOpenAI", 0, 9, NEWER | {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 99}
    )
    [nested] = bring(request(outer, span(2, 1, "chat", 1, 8, OLDER)))
    assert (nested.model_calls, nested.input_tokens, nested.tool_calls) == (1, 30, 1)
    beside = span(2, 7, "chat", 1, 8, OLDER | NEWER, "b" * 32)
    first = request(outer | {"traceId": "b" * 32, "parentSpanId": f"{7:016x}"}, library="framework")
    [twins] = bring([first, request(beside, library="client")])
    assert (twins.model_calls, twins.tool_calls) == (1, 1)


def test_an_agents_tokens_count_when_no_call_has_any(bring):
    agent = {"openinference.span.kind": "AGENT", "llm.token_count.prompt": 70}
    call = span(3, 2, "llm", 2, 3, {"openinference.span.kind": "LLM"})
    [run] = bring(request(span(1, None, "outer", 0, 9, agent), span(2, 1, "inner", 1, 8, agent), call))
    assert (run.input_tokens, run.output_tokens) == (70, None)


def test_a_failed_tool_and_a_limit_are_told_apart(bring):
    first, tool, _, root = weather_trace()
    raised = event("exception", {"exception.type": "requests.Timeout", "exception.message": "No reply"})
    tool |= {"status": {"code": 2}, "events": [raised]}
    root |= {"status": {"code": "STATUS_CODE_ERROR", "message": "GraphRecursionError: Recursion limit of 4 reached"}}
    [run] = bring(request(first, tool, root))
    assert (run.steps[1].error_type, run.steps[1].error) == ("Timeout", "No reply")
    assert (run.status, sorted(kinds(run))) == ("limit", ["limit", "tool_error"])


def test_tempos_spelling_and_base64_ids_are_read(bring):
    ids = ("traceId", "spanId", "parentSpanId")
    spans = [s | {key: base64.b64encode(bytes.fromhex(s[key])).decode() for key in ids} for s in weather_trace()]
    [run] = bring({"batches": [{"instrumentationLibrarySpans": [{"spans": spans}]}]})
    assert [run] == bring(request(*weather_trace()))


def test_cycles_deep_chains_and_wrong_clocks_keep_parents_first(bring):
    deep = [span(n, n - 1, "deep", 5000 - n, 9000) for n in range(1, 2001)]
    [run] = bring(request(*deep, span(7001, 7002, "a", 0, 1), span(7002, 7001, "b", 0, 1)))
    assert len(run.steps) == 2002 and outline(run).count(("node", "deep")) == 2000
    assert all(step.parent is None or step.parent < step.index for step in run.steps)
