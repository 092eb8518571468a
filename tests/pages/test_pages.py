"""The pages, in Chromium."""

import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from playwright.sync_api import expect
from support import scripted
from support.browser import serving
from support.commands import wait_for
from support.model_server import Say, ask_for
from support.pages import ask, button, fill, open_page, see, settled
from support.records import reply, run_of, schema, turn

import steplens
from steplens.tracing.store.derived import add_runs


def test_a_new_user_sees_how_to_start_and_loads_the_samples(dashboard, page, traces):
    page.goto(dashboard())
    see(page, "steplens.TraceHandler()")
    button(page, "Load sample runs").click()
    see(page, "smollm2")
    assert set(traces.runs()["project"]) == {"samples"}
    for name, text in (
        ("Trace", "All steps"),
        ("Problems", "Fix:"),
        ("Performance", "Slowest steps"),
        ("Prompts", "Name this version"),
    ):
        open_page(page, name)
        see(page, text)


@pytest.mark.parametrize("provider", ["ollama", "openai"])
def test_a_run_in_the_playground_appears_on_every_page(dashboard, page, model_server, provider):
    model_server.script = [
        "Just musing.",
        'I will count.\nAction: calculator\nAction Input: {"expression": "6*7"}',
        Say("Final Answer: 42", seconds=4),
    ]
    page.goto(dashboard(*model_server.flags(provider)) + "/playground")
    page.get_by_text("react", exact=True).click()
    fill(page, "Temperature", "0.7")
    fill(page, "Prompt", "Be exact.")
    ask(page, "六乘七是多少？")
    see(page, "Waiting on step 3")
    see(page, "Answered after a problem")
    request = model_server.requests[0]
    assert request.get("options", request)["temperature"] == 0.7 and request["messages"][0]["content"].startswith(
        "Be exact."
    )

    page.get_by_text("Open trace").click()
    page.locator(".step", has_text="calculator").click()
    expect(page.locator(".fields").first).to_contain_text("I will count.")
    page.keyboard.press("ArrowDown")
    page.get_by_text("Prompt as sent").click()
    see(page, "Observation: 42")
    for name, text in (("Runs", "六乘七"), ("Problems", "Just musing."), ("Performance", "六乘七")):
        open_page(page, name)
        see(page, text)
    page.locator(".js-plotly-plot .point").first.click(force=True)
    page.wait_for_url(re.compile("runs.*called=tiny"))


def test_two_setups_side_by_side_and_stop(dashboard, page, model_server, traces):
    model_server.script = [Say("late", seconds=100)]
    page.goto(dashboard(*model_server.flags("ollama")) + "/playground")
    page.get_by_test_id("stSidebar").get_by_text("2", exact=True).click()
    page.get_by_role("tab", name="B").click()
    page.get_by_role("tabpanel", name="B").get_by_text("Demo", exact=True).click()
    see(page, "A few rules")
    ask(page, "What is 2 + 2?")
    see(page, "(Demo model)")
    see(page, "Waiting on step 0")
    page.reload()
    button(page, "Stop").click()
    see(page, "Stopped before it answered")
    assert sorted(traces.runs()["status"]) == ["cancelled", "ok"]


def test_search_review_and_delete(dashboard, page, database, traces):
    add_runs(
        database,
        [run_of(reply("Hi."), input=f"question {n}") for n in range(60)] + [run_of(reply("Hi."), input="上海 100%")],
    )
    page.goto(dashboard() + "/runs")
    page.get_by_text("Older →").click()
    see(page, "Runs 51 to 61")
    fill(page, "Search", "0%")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.reload()
    page.get_by_text("上海 100%").click()
    page.get_by_text("Wrong", exact=True).click()
    wait_for(lambda: len(traces.runs(mark="wrong")))
    settled(page)
    button(page, "Note").click()
    page.get_by_role("textbox", name="Note").fill("Too short")
    button(page, "Save").click()
    see(page, "Your note: Too short")
    page.go_back()
    see(page, "marked wrong")
    expect(page.locator("tbody tr")).to_have_count(1)
    button(page, "Delete").first.click()
    button(page, "Delete 1 run").click()
    see(page, "No runs match")
    assert len(traces.runs(limit=None)) == 60


def test_recorded_text_stays_text(dashboard, page, database):
    attack = (
        '<img src="http://127.0.0.1:1/a.png" onerror="document.title=1"> ![x](http://127.0.0.1:1/b.png) <b id="own">'
    )
    steps = [
        *turn(attack, attack, attack, status="error", error=attack),
        reply(attack, name=attack, tools=[schema(attack, attack)]),
    ]
    steps[0].tools = steps[2].tools
    add_runs(
        database,
        [
            run := run_of(*steps, input=attack, prompt=attack, name=attack, tags=[attack], project=attack),
            other := run_of(reply("Hi.")),
        ],
    )
    url = dashboard()
    for path in (
        "runs",
        "problems",
        "performance",
        "prompts",
        f"compare?a={other.id}&b={run.id}",
        f"trace?run={attack}",
        f"trace?run={run.id}",
    ):
        page.goto(f"{url}/{path}")
        see(page, "<img src=")
        settled(page)
        expect(page.locator('img[src*=":1/"], #own')).to_have_count(0)
    button(page, "Fork").click()
    see(page, "Description of <img")
    expect(page.locator('img[src*=":1/"], #own')).to_have_count(0)


def test_the_trace_page_follows_a_live_run(dashboard, page):
    url = dashboard()
    with steplens.trace() as block:
        scripted.model("First reply").invoke("Hi")
        steplens.flush()
        page.goto(f"{url}/trace?run={block.id}")
        see(page, "Running.")
        scripted.model("Second reply").invoke("Hi")
        see(page, "Second reply")
    see(page, "Answered with no errors")


def test_a_recorded_agent_is_forked_paused_resumed_and_compared(dashboard, page, model_server):
    model_server.script = [
        ask_for("add", a=1, b=2),
        "Three.",
        ask_for("search", query="capital"),
        "Paris.",
        *["Paris."] * 5,
    ]
    run = scripted.record(
        create_agent(ChatOpenAI(model="tiny", base_url=model_server.url + "/v1", api_key="x"), scripted.TOOLS)
    )
    page.goto(f"{dashboard()}/trace?run={run.id}")
    button(page, "Fork").click()
    page.get_by_label("Description of search").fill("Look up a capital by a query.")
    button(page, "Run fork").click()
    see(page, "The fork needs a result")
    fill(page, "Result", "It is Paris.")
    button(page, "Go on with this result").click()
    expect(page.locator(".card", has_text="B ·").first).to_contain_text("Paris.")
    expect(page.locator("ins").first).to_have_text("capital")
    see(page, "Here they part")
    assert model_server.requests[-1]["messages"][-1]["content"] == "It is Paris."

    open_page(page, "Prompts")
    expect(page.locator("ins")).to_have_text("capital")
    page.goto(page.url.split("/prompts")[0] + f"/trace?run={run.id}")
    button(page, "Fork").click()
    button(page, "Run 5 times").click()
    see(page, "5 of 5 ran clean")


def test_the_users_own_tools_are_loaded_again_and_a_fault_leaves_the_dashboard_alive(page, model_server):
    source = 'from tracing import WORD\ndef lookup(order: str):\n    "Find an order by number."\n    return WORD\nTOOLS = [lookup]\n'
    Path("tracing.py").write_text("WORD = 'shipped'")
    Path("mine.py").write_text("import sys\nsys.exit(1)")
    model_server.script = [ask_for("lookup", order="7"), "Done."]
    with serving("--tools", "mine.py:TOOLS", *model_server.flags("openai")) as server:
        page.goto(server.url + "/playground")
        see(page, "mine.py, line 2")
        Path("mine.py").write_text(source)
        page.reload()
        expect(page.get_by_placeholder("Ask the agent")).to_be_enabled()
        ask(page, "Where is order 7?")
        see(page, "shipped")


def test_a_setup_is_saved_and_loaded_and_linted(dashboard, page):
    page.goto(dashboard() + "/playground")
    fill(page, "Prompt", "必须调用get_wheather工具")
    see(page, "Write get_weather.")
    page.get_by_text("Saved setups").click()
    fill(page, "Name for this setup", "typo")
    button(page, "Save setup").click()
    expect(button(page, "Load")).to_be_visible()
    page.reload()
    page.get_by_text("Saved setups").click()
    button(page, "Load").click()
    see(page, "Write get_weather.")
    settled(page)
    expect(page.get_by_label("Prompt", exact=True)).to_have_value("必须调用get_wheather工具")
