"""OTLP requests, written by hand."""

import base64
import json

from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

TRACE = "0af7651916cd43dd8448eb211c80319c"
ZERO_NS = 1_790_000_000 * 10**9


def attributes(given):
    def typed(value):
        if isinstance(value, int):
            return {"intValue": str(value)}
        return {"stringValue": value if isinstance(value, str) else json.dumps(value)}

    return [{"key": key, "value": typed(value)} for key, value in given.items()]


def span(number, parent, name, start_ms, end_ms, given=None, trace=TRACE, **fields):
    return {
        "traceId": trace,
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": name,
        "startTimeUnixNano": str(ZERO_NS + start_ms * 10**6),
        "endTimeUnixNano": str(ZERO_NS + end_ms * 10**6),
        "attributes": attributes(given or {}),
    } | fields


def request(*spans, library="test"):
    return {"resourceSpans": [{"scopeSpans": [{"scope": {"name": library}, "spans": list(spans)}]}]}


def as_protobuf(*spans):
    ids = ("traceId", "spanId", "parentSpanId")
    packed = [each | {key: base64.b64encode(bytes.fromhex(each[key])).decode() for key in ids} for each in spans]
    return ParseDict(request(*packed), ExportTraceServiceRequest()).SerializeToString()


def said(role, *parts):
    return {"role": role, "parts": [{"type": "text", "content": p} if isinstance(p, str) else p for p in parts]}


def weather_trace(trace=TRACE, question="Is it raining in 上海?", observation="Rain, 18 degrees"):
    """An agent asks one tool and answers, in OpenTelemetry's GenAI conventions. The root comes last, as it ends last."""
    call = {"type": "tool_call", "id": "c1", "name": "get_weather", "arguments": {"city": "上海"}}
    result = {"type": "tool_call_response", "id": "c1", "response": observation}
    history = [said("user", question), said("assistant", call), said("tool", result)]

    def chat(prompt, reply, tokens):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": "tiny",
            "gen_ai.input.messages": prompt,
            "gen_ai.output.messages": [reply],
            "gen_ai.usage.input_tokens": tokens,
            "gen_ai.usage.output_tokens": 10,
        }

    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "get_weather", "gen_ai.tool.call.id": "c1"}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "forecaster", "gen_ai.conversation.id": "t1"}
    return [
        span(2, 1, "chat tiny", 1, 20, chat(history[:1], history[1], 100), trace),
        span(3, 1, "execute_tool", 21, 30, tool | {"gen_ai.tool.call.result": observation}, trace),
        span(4, 1, "chat tiny", 31, 60, chat(history, said("assistant", "Yes, it is raining."), 150), trace),
        span(1, None, "invoke_agent", 0, 61, agent | {"gen_ai.usage.input_tokens": 250}, trace),
    ]


def outline(run):
    return [(step.kind, step.name) for step in run.steps]


def kinds(run):
    return [finding.kind for finding in run.findings]
