import threading
from itertools import count
from pathlib import Path

from playwright.sync_api import expect
from support.model_server import ask_for

from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup
from steplens.experiments import datasets
from steplens.experiments.cases import Case
from steplens.experiments.records import experiments_in


def click(page, name):
    page.get_by_role("button", name=name).first.click()


def test_an_uploaded_dataset_is_run_stopped_resumed_and_read(lab, page, dashboard):
    number, may_go_on = count(), threading.Event()

    def model(body):
        if next(number) >= 10:
            may_go_on.wait(120)
        return "42" if body["messages"][0]["content"] == "Be exact." else "142"

    lab.server.script = model
    Path("mine.csv").write_text("Input;Expected\n" + "".join(f"问题 <b>{n}</b>;42\n" for n in range(7)), "utf-8")
    url = dashboard("--tools", "shop.py:TOOLS", *lab.server.flags("openai"))
    page.goto(f"{url}/experiments?view=datasets&source=file")
    page.locator("input[type=file]").set_input_files("mine.csv")
    click(page, "Save 7 cases")
    click(page, "Use in an experiment")
    prompt = page.locator(".st-key-variant-1").get_by_label("Prompt")
    prompt.fill("Be exact.")
    prompt.blur()
    click(page, "Review")
    expect(page.get_by_text("42 trials, about 84 model calls")).to_be_visible()
    expect(page.get_by_text("will really run: lookup, refund")).to_be_visible()
    assert lab.server.requests == []
    click(page, "Start")
    expect(page.get_by_text("of 42 trials")).to_be_visible()
    click(page, "Stop")
    expect(page.get_by_text("not run yet").first).to_be_visible()
    may_go_on.set()
    click(page, "Resume")
    expect(page.get_by_text("Fixed (7)")).to_be_visible()
    expect(page.get_by_text("Switch to “variant 2”")).to_be_visible()
    assert len(experiments_in(lab.database).all()) == 1
    page.get_by_text("1. 问题 <b>0</b>").click()
    expect(page.get_by_text("The answer does not contain '42'.").first).to_be_visible()
    with page.expect_download() as download:
        click(page, "HTML")
    assert "Switch to" in Path(download.value.path()).read_text("utf-8")
    page.get_by_role("link", name="diff").first.click()
    expect(page.get_by_role("heading", name="Compare")).to_be_visible()


def test_a_run_is_added_to_a_dataset_and_a_description_is_tuned(lab, page, dashboard):
    def model(body):
        tools = [tool["function"] for tool in body["tools"]]
        topic = body["messages"][-1]["content"].split()[0].lower()
        return ask_for(max(tools, key=lambda tool: topic in tool["description"])["name"], order="1")

    lab.server.script = model
    topics = {"Parcel": "lookup", "Money": "refund"}
    cases = [Case(f"{word} {n}", expected_tools=[tool]) for word, tool in topics.items() for n in range(14)]
    run = finished_run(lab.database, run_agent(Setup(), "What is 6 * 7?", RunContext(lab.database)))
    url = dashboard("--tools", "shop.py:TOOLS", *lab.server.flags("openai"))
    page.goto(f"{url}/experiments?add_run={run.id}")
    click(page, "Add to the dataset")
    expect(page.get_by_text("1 case saved")).to_be_visible()
    [case] = datasets.load_dataset(lab.database, "saved:From runs")
    assert (case.expected_tools, case.observations[0].output) == (["calculator"], "42")
    datasets.save_dataset(lab.database, "shop", cases)
    page.goto(f"{url}/tune")
    click(page, "Review")
    expect(page.get_by_text("no tool runs")).to_be_visible()
    click(page, "Start")
    expect(page.get_by_text("Use the new text: it is better, with 50% before and 100% after")).to_be_visible()
    click(page, "Save as a version")
    expect(page.get_by_text("It is named on the Prompts page")).to_be_visible()
    click(page, "Copy as Python")
    expect(page.get_by_text("refund.description")).to_be_visible()
    page.keyboard.press("Escape")
    click(page, "Try it in the Playground")
    expect(page.get_by_label("Description of refund")).to_have_value("Refund an order. Use for requests about money.")
