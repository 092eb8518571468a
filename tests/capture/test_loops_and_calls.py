"""Hand-written loops, lone calls, and what a model call reports."""

import asyncio
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain_core.caches import InMemoryCache
from langchain_core.messages import AIMessage, AIMessageChunk, HumanMessage, ToolMessage
from langchain_core.output_parsers import JsonOutputParser, StrOutputParser
from langchain_core.outputs import ChatGenerationChunk
from langchain_core.prompts import PromptTemplate
from langchain_ollama import ChatOllama
from langchain_openai import ChatOpenAI
from support.scripted import (
    FINAL,
    USAGE,
    Scripted,
    act,
    agent,
    call,
    errors,
    model,
    outline,
    record,
    recorded,
    search,
    traced,
)

import steplens
from steplens.tracing.capture.recorder import recorder_for
from steplens.tracing.prompts import messages_of
from steplens.tracing.store.database import open_database

ONE_ROUND = [("model", "scripted", None), ("tool", "search", None), ("model", "scripted", None)]


def tool_loop(question, run_tool, config=None):
    chat, messages = model(call("search", query="paris"), "Paris.").bind_tools([search]), [HumanMessage(question)]
    while (reply := chat.invoke(messages, config)).tool_calls:
        messages += [reply, *map(run_tool, reply.tool_calls)]
    return reply.text


RUN_TOOL = {
    "with its call": search.invoke,
    "with its arguments": lambda c: ToolMessage(search.invoke(c["args"]), tool_call_id=c["id"]),
    "as a plain function": lambda c: ToolMessage(search.func(**c["args"]), tool_call_id=c["id"]),
}


@pytest.mark.parametrize("way", RUN_TOOL)
def test_a_tool_loop_in_a_block_is_one_run(way):
    with steplens.trace("my loop", tags=["x"]) as block:
        tool_loop("Capital?", RUN_TOOL[way])
    [run] = recorded()
    assert (run.id, run.name, run.tags, run.input, run.output) == (block.id, "my loop", ["x"], "Capital?", "Paris.")
    assert (outline(run), run.steps[1].output) == (ONE_ROUND, "result for paris")


def test_a_tool_loop_without_a_block_is_joined_by_its_call_ids():
    config = traced()
    tool_loop("Capital?", lambda request: search.invoke(request, config), config)
    [run] = recorded()
    assert (outline(run), run.output, run.verdict) == (ONE_ROUND, "Paris.", "clean")


def test_an_id_that_two_runs_wait_for_joins_neither():
    reply = call("search", query="paris")
    for _ in range(2):
        model(reply).invoke("Capital?", traced())
    search.invoke(reply.tool_calls[0], traced())
    assert [len(run.steps) for run in recorded()] == [1, 1, 1]


def test_a_text_loop_over_one_growing_prompt():
    chat = model(act("search", "paris"), "Hm.", FINAL)
    prompt = "Use Action: and Action Input:, then Final Answer:.\nQuestion: Capital?\nThought: "
    with steplens.trace():
        for observation in ("It is Paris.", "Please use the format.", ""):
            prompt += chat.invoke(prompt).text + f"\nObservation: {observation}\nThought: "
    [run] = recorded()
    assert (run.steps[0].thought, run.steps[1].input, run.steps[1].output) == (
        "I should use search.",
        "paris",
        "It is Paris.",
    )
    assert (run.output, errors(run), run.steps[1].duration_ms) == ("Paris", ["parse_error"], None)


def test_a_text_loop_over_messages():
    chat = model("Thought: I need its mass.\nAction: lookup: Earth\nPAUSE", "Answer: heavy")
    messages = [("system", "Loop like this:\nAction: lookup: thing\nPAUSE\nObservation: its result"), ("user", "Mass?")]
    with steplens.trace():
        chat.invoke([*messages, chat.invoke(messages), ("user", "Observation: 6e24 kg")])
    [run] = recorded()
    assert (run.steps[1].name, run.steps[1].input, run.steps[1].output, run.output) == (
        "lookup",
        "Earth",
        "6e24 kg",
        "heavy",
    )


def test_trace_decorates_plain_async_and_generator_functions():
    @steplens.trace
    def plain(question):
        return model("a").invoke("wrapped").text.upper()

    @steplens.trace("named")
    async def awaited(question):
        return (await model("b").ainvoke("wrapped")).text

    @steplens.trace()
    def generated(question):
        yield model("c").invoke("wrapped").text

    assert (plain("1"), asyncio.run(awaited("2")), list(generated("3"))) == ("A", "b", ["c"])
    assert [(run.name, run.input, run.output) for run in recorded()] == [
        ("plain", "1", "A"),
        ("named", "2", "b"),
        ("generated", "3", "c"),
    ]


def test_an_exception_passes_through_a_block_and_is_recorded():
    with pytest.raises(KeyError), steplens.trace():
        raise KeyError("gone")
    assert [(run.status, run.error_type) for run in recorded()] == [("error", "KeyError")]


def test_a_call_on_a_plain_thread_is_its_own_run():
    with steplens.trace(), ThreadPoolExecutor(1) as pool:
        pool.submit(model("a").invoke, "Hi", traced()).result()
    assert sorted(len(run.steps) for run in recorded()) == [0, 1]


def test_plumbing_is_no_step_and_no_run():
    template = PromptTemplate.from_template("Say {word}")
    template.invoke({"word": "hi"}, traced())
    (template | model("hi") | StrOutputParser()).invoke({"word": "hi"}, traced())
    [run] = recorded()
    assert (outline(run), run.input, run.output) == ([("model", "scripted", None)], "hi", "hi")


def test_a_chains_parser_error_is_about_structure():
    assert errors(record(model("not json") | JsonOutputParser(), "Hi", raises=ValueError)) == [
        "structured_output_error"
    ]


def test_missing_usage_is_unknown_and_a_cache_hit_is_free():
    assert record(model(AIMessage("Hi")), "Hi").input_tokens is None
    cached = model("Hi", cache=InMemoryCache(), by_turn=True)
    first, second = record(cached, "Hi"), record(cached, "Hi")
    assert (first.input_tokens, second.input_tokens, second.model_calls, second.cost_usd) == (100, 0, 1, 0)


def test_usage_repeated_on_every_chunk_counts_once():
    class Repeating(Scripted):
        def _stream(self, *args, **kwargs):
            for word in "abc":
                yield ChatGenerationChunk(message=AIMessageChunk(word, usage_metadata=USAGE))

    list(Repeating(script=[]).stream("Hi", traced()))
    [run] = recorded()
    assert (run.output, run.input_tokens, run.output_tokens) == ("abc", 100, 10)


def test_cached_tokens_are_a_part_of_the_input():
    run = record(model(AIMessage("Hi", usage_metadata=USAGE | {"input_token_details": {"cache_read": 60}})), "Hi")
    assert (run.input_tokens, run.steps[0].cached_tokens) == (100, 60)


@pytest.mark.parametrize(
    "reply",
    [
        AIMessage([{"type": "reasoning", "reasoning": "Think."}, {"type": "text", "text": "Paris."}]),
        AIMessage("Paris.", additional_kwargs={"reasoning_content": "Think."}),
        AIMessage("<think>Think.</think>\nParis."),
    ],
)
def test_reasoning_is_the_thought(reply):
    run = record(agent(reply))
    assert (run.steps[0].thought, run.output) == ("Think.", "Paris.")


def test_a_message_changed_after_the_call_is_recorded_as_sent():
    chat, message = model("a", "b"), HumanMessage("first")
    with steplens.trace():
        chat.invoke([message])
        message.content = "second"
        chat.invoke([message])
    [run] = recorded()
    assert [messages_of(run, step)[0].content for step in run.steps] == ["first", "second"]


def test_settings_are_kept_and_credentials_are_not(model_server):
    model_server.script = ["a", "b"]
    url, headers = model_server.url.replace("//", "//me:hunter@"), {"X-Team": "plainword"}
    runs = [
        record(
            ChatOllama(model="tiny", base_url=url, num_ctx=512, stop=["a, b="], client_kwargs={"headers": headers}),
            "Hi",
        ),
        record(
            ChatOpenAI(
                model="tiny",
                base_url=f"{url}/v1",
                api_key="plainword",
                seed=1,
                default_headers=headers,
                extra_body=headers,
            ),
            "Hi",
        ),
    ]
    assert [run.steps[0].settings for run in runs] == [{"num_ctx": 512, "stop": ["a, b="]}, {"seed": 1}]
    assert [run.steps[0].endpoint for run in runs] == [model_server.url, model_server.url + "/v1"]
    assert "plainword" not in str(runs) and "hunter" not in str(runs)


def test_handlers_share_one_writer_keep_no_state_and_can_be_pickled():
    record(agent("Paris."))
    threads = threading.active_count()
    for _ in range(20):
        record(agent("Paris."), callbacks=[pickle.loads(pickle.dumps(steplens.TraceHandler()))])
    events = recorder_for(open_database()).events
    assert (threading.active_count() <= threads, events.spans, events.open_runs, len(recorded())) == (True, {}, {}, 21)


def test_our_own_fault_never_reaches_the_agent(monkeypatch, caplog):
    monkeypatch.delenv("STEPLENS_STRICT")
    monkeypatch.setattr("steplens.tracing.capture.events.describe_reply", None)
    for _ in range(2):
        assert model("Hi").invoke("Hi", traced()).text == "Hi"
    assert caplog.text.count("was not recorded") == 1
