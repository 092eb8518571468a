"""Small hand-written samples of each format that Steplens imports."""

import json

from .spans import attributes, said, span

CALL = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "上海"}'}}
CHAT = [
    {"role": "system", "content": "Be brief."},
    {"role": "user", "content": "上海下雨吗？"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "Rain"},
    {"role": "assistant", "content": "下雨。"},
]
ASKED = {"name": "weather", "arguments": '{"city": "上海"}'}
CHATS = {
    "bare": CHAT,
    "under any key": [{"task": 1, "result": {"history": CHAT}}],
    "as text under a key": {"history": json.dumps(CHAT)},
    "a message a line": "\n".join(map(json.dumps, CHAT)),
    "function calls": [*CHAT[:2], {"role": "assistant", "function_call": ASKED}, {"role": "function", "name": "weather", "content": "Rain"}, CHAT[4]],
    "no ids": [*CHAT[:2], {"role": "assistant", "tool_calls": [{"function": ASKED}]}, {"role": "tool", "content": "Rain"}, CHAT[4]],
    "responses api": [*CHAT[:2], {"type": "function_call", "call_id": "c1", **ASKED}, {"type": "function_call_output", "call_id": "c1", "output": "Rain"}, CHAT[4]],
    "anthropic": {"system": "Be brief.", "messages": [
        CHAT[1],
        {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "weather", "input": {"city": "上海"}}]},
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "Rain"}]}]},
        {"role": "assistant", "content": [{"type": "text", "text": "下雨。"}]},
    ]},
}  # fmt: skip


def at(second):
    return f"2026-03-01T10:00:{second:02}.000"


def langfuse_download():
    def observation(own, kind, name, second, given, result, **more):
        times = {"startTime": at(second) + "Z", "endTime": at(second + 1) + "Z"}
        return {
            "id": own,
            "traceId": "t",
            "type": kind,
            "name": name,
            "input": json.dumps(given),
            "output": json.dumps(result),
            **times,
            **more,
        }

    usage = {"model": "tiny", "usageDetails": {"input": 60, "input_cache_read": 40, "output": 5, "total": 105}}
    return {
        "trace": {"id": "t", "name": "forecast", "timestamp": at(0) + "Z", "sessionId": "s1", "tags": ["live"]},
        "observations": [
            observation("c", "GENERATION", "llm", 4, CHAT[:4], CHAT[4], **usage),
            observation("b", "SPAN", "weather", 2, {"city": "上海"}, "Rain"),
            observation("a", "GENERATION", "llm", 0, CHAT[:2], CHAT[2], **usage),
        ],
    }


def langsmith_records():
    def record(own, kind, name, second, inputs, outputs):
        times = {"start_time": at(second), "end_time": at(second + 1 if own != "root" else 9)}
        parent = None if own == "root" else "root"
        return {
            "id": own,
            "parent_run_id": parent,
            "run_type": kind,
            "name": name,
            "inputs": inputs,
            "outputs": outputs,
            **times,
        }

    def generated(message):
        return {"generations": [[{"message": message}]], "llm_output": {"token_usage": {"prompt_tokens": 9}}}

    return [
        record("root", "chain", "agent", 0, {"input": "上海下雨吗？"}, {"output": "下雨。"}),
        record("a", "llm", "ChatOpenAI", 1, {"messages": [CHAT[:2]]}, generated(CHAT[2])),
        record("b", "tool", "weather", 3, {"input": "{'city': '上海'}"}, {"output": "Rain"}),
        record("c", "llm", "ChatOpenAI", 5, {"messages": [CHAT[:4]]}, generated(CHAT[4])),
    ]


def green(text):
    return f"\x1b[32;1m\x1b[1;3m{text}\x1b[0m"


def blue(text):
    return f"\x1b[36;1m\x1b[1;3m{text}\x1b[0m"


def chain(*parts, name="AgentExecutor", finished=True):
    return (
        f"\n\n\x1b[1m> Entering new {name} chain...\x1b[0m\n"
        + "".join(parts)
        + "\n\n\x1b[1m> Finished chain.\x1b[0m\n" * finished
    )


def observed(text):
    return f"\nObservation: {blue(text)}\nThought:"


ASK = "I need the weather.\nAction: weather\nAction Input: Paris"
ANSWER = "I now know the final answer\nFinal Answer: It is sunny."
BLOB = 'Thought: Check it.\nAction:\n```json\n{\n  "action": "%s",\n  "action_input": "%s"\n}\n```'
ASK_IN_JSON, ANSWER_IN_JSON = BLOB % ("weather", "Paris"), BLOB % ("Final Answer", "It is sunny.")
LABELLED = chain(green(ASK), observed("Sunny all day."), green(ANSWER))
LOGS = {
    "labelled": LABELLED,
    "unlabelled": chain(green(ASK), blue("Sunny all day."), green(ANSWER)),
    "json": chain(green(ASK_IN_JSON), blue("Sunny all day."), green(ANSWER_IN_JSON)),
    "streamed": chain(ASK_IN_JSON, green(ASK_IN_JSON), blue("Sunny all day."), ANSWER_IN_JSON, green(ANSWER_IN_JSON)),
    "xml": chain(
        green("<tool>weather</tool><tool_input>Paris</tool_input>"),
        blue("Sunny all day."),
        green("<final_answer>It is sunny.</final_answer>"),
    ),
    "chinese": chain(
        green("思考：查天气\n行动：weather\n行动输入：Paris"),
        f"\n观察：{blue('Sunny all day.')}\n思考：",
        green("好了\n最终答案：It is sunny."),
    ),
}


ADDITION = {"id": "c1", "type": "function", "function": {"name": "add", "arguments": '{"a": 1}'}}
TOOL = {"name": "add", "description": "Adds.", "parameters": {"type": "object"}}
OLDER = {"gen_ai.system": "openai", "gen_ai.request.model": "tiny", "gen_ai.request.temperature": 1}
OLDER |= {"gen_ai.usage.prompt_tokens": 30, "gen_ai.usage.completion_tokens": 5}
NEWER = {
    "gen_ai.system_instructions": [{"type": "text", "content": "Be brief."}],
    "gen_ai.input.messages": [said("user", "1 + 1?")],
    "gen_ai.output.messages": [
        said("assistant", {"type": "tool_call", "id": "c1", "name": "add", "arguments": {"a": 1}})
        | {"finish_reason": "length"}
    ],
}


def event(name, given):
    return {"name": name, "attributes": attributes(given)}


MODEL_SPANS = {
    "openinference": span(1, None, "llm", 0, 5, {
        "openinference.span.kind": "LLM", "llm.model_name": "tiny", "llm.provider": "openai",
        "llm.invocation_parameters": {"temperature": 1, "api_key": "hidden"}, "llm.finish_reason": "length",
        "llm.token_count.prompt": 30, "llm.token_count.completion": 5,
        "llm.input_messages.10.message.role": "user",
        "llm.input_messages.10.message.contents.0.message_content.type": "text",
        "llm.input_messages.10.message.contents.0.message_content.text": "1 + 1?",
        "llm.input_messages.2.message.role": "system", "llm.input_messages.2.message.content": "Be brief.",
        "llm.output_messages.0.message.tool_calls.0.tool_call.id": "c1",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.name": "add",
        "llm.output_messages.0.message.tool_calls.0.tool_call.function.arguments": {"a": 1},
    }),
    "genai": span(1, None, "chat", 0, 5, OLDER | NEWER | {"gen_ai.operation.name": "chat"}),
    "details event": span(
        1, None, "chat", 0, 5, OLDER, events=[event("gen_ai.client.inference.operation.details", NEWER)]
    ),
    "older events": span(1, None, "chat", 0, 5, OLDER, events=[
        event("gen_ai.system.message", {"content": "Be brief."}),
        event("gen_ai.user.message", {"content": "1 + 1?"}),
        event("gen_ai.choice", {"finish_reason": "length", "message": {"tool_calls": [ADDITION]}}),
    ]),
    "numbered": span(1, None, "openai.chat", 0, 5, OLDER | {
        "gen_ai.prompt.0.role": "system", "gen_ai.prompt.0.content": "Be brief.",
        "gen_ai.prompt.1.role": "user", "gen_ai.prompt.1.content": "1 + 1?",
        "gen_ai.completion.0.finish_reason": "length", "gen_ai.completion.0.tool_calls.0.id": "c1",
        "gen_ai.completion.0.tool_calls.0.name": "add", "gen_ai.completion.0.tool_calls.0.arguments": {"a": 1},
    }),
    "whole bodies": span(1, None, "call", 0, 5, OLDER | {
        "input.value": {"system": "Be brief.", "messages": [{"role": "user", "content": "1 + 1?"}]},
        "output.value": {"choices": [{"finish_reason": "length", "message": {"role": "assistant", "tool_calls": [ADDITION]}}]},
    }),
}  # fmt: skip
