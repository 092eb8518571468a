"""What each kind of memory sends to the model."""

import pytest

from steplens.agent_core.conversations import clear_conversation, forget_project, recent_conversations
from steplens.tracing.analysis.agents import memory_of

FACTS = ["My cat is called Miso.", "我住在杭州。", "I drink green tea."]


@pytest.fixture
def told(ask):
    """Three turns of the conversation c, answered with "Noted 0" and so on."""

    def tell(**changes):
        for number, fact in enumerate(FACTS):
            ask(fact, f"Noted {number}", conversation="c", **changes)

    return tell


def sent(model_server, request=-1):
    """All but the preset's own prompt."""
    return [message["content"] for message in model_server.requests[request]["messages"][1:]]


@pytest.mark.parametrize(
    ("changes", "messages", "dropped"),
    [
        ({"memory": "none"}, [], 3),
        ({}, [FACTS[0], "Noted 0", FACTS[1], "Noted 1", FACTS[2], "Noted 2"], 0),
        ({"memory": "last", "memory_turns": 2}, [FACTS[1], "Noted 1", FACTS[2], "Noted 2"], 1),
    ],
)
def test_none_all_and_the_last_turns(ask, told, model_server, changes, messages, dropped):
    told()
    memory = memory_of(ask("Well?", "Yes.", conversation="c", **changes))
    assert sent(model_server) == [*messages, "Well?"]
    assert (memory.kept_turns, memory.dropped_turns) == (3 - dropped, dropped)
    assert (memory.tokens > 0, memory.dropped_tokens > 0) == (dropped < 3, dropped > 0)
    assert memory.dropped == [f"{fact} → Noted {number}" for number, fact in enumerate(FACTS[:dropped])]


def test_a_running_summary_reads_only_what_is_new(ask, told, model_server):
    told()
    summary = {"conversation": "c", "memory": "summary", "memory_turns": 1}
    run = ask("Well?", "Cat Miso, Hangzhou.", "Yes.", **summary)
    assert sent(model_server, -2) == [f"User: {FACTS[0]}\nAssistant: Noted 0\nUser: {FACTS[1]}\nAssistant: Noted 1"]
    assert sent(model_server) == [
        "Summary of the earlier conversation: Cat Miso, Hangzhou.",
        FACTS[2],
        "Noted 2",
        "Well?",
    ]
    assert (run.steps[0].purpose, run.steps[0].input_tokens, run.output) == ("summarization", 100, "Yes.")
    run = ask("And?", "Miso, Hangzhou, tea.", "No.", **summary)
    assert sent(model_server, -2) == [f"Cat Miso, Hangzhou.\nUser: {FACTS[2]}\nAssistant: Noted 2"]
    assert (memory_of(run).summary, memory_of(run).dropped_turns) == ("Miso, Hangzhou, tea.", 3)


def test_the_summary_counts_against_the_runs_limits(ask, told):
    told()
    assert ask("Well?", "Short.", conversation="c", memory="summary", memory_turns=1, max_steps=1).status == "limit"


def test_a_text_agent_gets_its_memory_in_its_prompt(ask, told, model_server):
    told()
    ask("Well?", "Short.", "AI: Yes.", conversation="c", memory="summary", memory_turns=1, starter="conversational")
    prompt = model_server.requests[-1]["messages"][0]["content"]
    assert f"conversation: Short.\nUser: {FACTS[2]}\nAssistant: Noted 2\n\nQuestion: Well?" in prompt
    assert "Miso" not in prompt


@pytest.mark.parametrize(("question", "number"), [("What is my cat called?", 0), ("杭州有什么好吃的？", 1)])
def test_long_term_memory_by_keywords_reaches_another_conversation(ask, told, model_server, question, number):
    told(memory="long_term")
    run = ask(question, "Yes.", conversation="other", memory="long_term")
    assert sent(model_server) == [
        f"Remembered from earlier:\nUser: {FACTS[number]}\nAssistant: Noted {number}",
        question,
    ]
    assert run.steps[0].kind == "retriever" and "by keywords" in memory_of(run).sentence()


def test_a_turn_that_is_kept_is_not_also_recalled(ask, told):
    told(memory="long_term")
    assert memory_of(ask("My cat?", "Miso.", conversation="c", memory="long_term")).recalled == []


def embeddings(request):
    """In the shapes of both APIs. Cats and pets point one way, and all else another."""
    vectors = [[3.0, 0.1] if "cat" in text or "pet" in text else [0.1, 5.0] for text in request["input"]]
    return {"embeddings": vectors, "data": [{"index": n, "embedding": vector} for n, vector in enumerate(vectors)]}


@pytest.mark.parametrize(("provider", "variable"), [("openai", "OPENAI_BASE_URL"), ("ollama", "OLLAMA_HOST")])
def test_long_term_memory_by_meaning(ask, told, service, monkeypatch, provider, variable):
    told(memory="long_term")
    service.body = embeddings
    monkeypatch.setenv(variable, service.url)
    by_meaning = {"memory": "long_term", "embeddings": f"{provider}:tiny"}
    memory = memory_of(ask("Which pet?", **by_meaning))
    assert "Miso" in memory.recalled[0] and memory.searched_by == f"meaning ({provider}:tiny)"
    ask("Anything else?", **by_meaning)
    assert [len(request["input"]) for request in service.asked] == [3, 1, 1, 1]  # Each turn is embedded once.


def test_embeddings_that_fail_fall_back_to_keywords_and_say_so(ask, told, service, monkeypatch):
    told(memory="long_term")
    service.status, service.body = 404, {"error": "no such model"}
    monkeypatch.setenv("OLLAMA_HOST", service.url)
    run = ask("What is my cat called?", memory="long_term", embeddings="ollama:tiny")
    assert "Miso" in run.output and memory_of(run).searched_by.startswith("keywords, because ollama:tiny failed")


def test_long_term_memory_stays_in_its_project_and_dry_runs_add_nothing(ask, told, database):
    told(memory="long_term", project="v1.0")
    ask("My cat is called Tofu.", memory="long_term", project="other", dry_run=True)
    assert memory_of(ask("My cat?", memory="long_term", project="other")).recalled == []
    assert forget_project(database, "v1.0") == 3
    assert memory_of(ask("My cat?", memory="long_term", project="v1.0")).recalled == []


@pytest.mark.parametrize("memory", ["all", "summary", "long_term"])
def test_a_cleared_conversation_is_forgotten_and_its_traces_stay(ask, told, database, traces, model_server, memory):
    told(memory=memory)
    assert recent_conversations(database) == {"c": FACTS[0]}
    clear_conversation(database, "c")
    assert recent_conversations(database) == {}
    ask("My cat?", "No idea.", conversation="c", memory=memory)
    assert sent(model_server) == ["My cat?"] and len(traces.runs()) == 4
