"""Times pages, clicks and forks in Chromium, on STEPLENS_DB, which `fill.py` has filled.

Usage: STEPLENS_DB=big.db python benchmarks/dashboard_pages.py [PAGE_VIEWS]

With PAGE_VIEWS, it follows the server's memory over that many instead.
"""

import statistics
import subprocess
import sys
import time

import common  # noqa: F401
import psutil
from playwright.sync_api import sync_playwright
from support.browser import QUIET, chromium_path, serving
from support.commands import steplens_json, wait_for
from support.model_server import ModelServer
from support.pages import button, settled

# In the page, so that Playwright's own checks and polling do not count.
UNTIL_SHOWN = """(element, [selector, text]) => new Promise((done, fail) => {
  const start = performance.now();
  setTimeout(() => fail(new Error(`No ${selector} showed "${text}".`)), 20000);
  const look = () => [...document.querySelectorAll(selector)].some((each) => each.textContent.includes(text))
    ? done(performance.now() - start) : requestAnimationFrame(look);
  element.click();
  look();
})"""
SHOWS = {  # A selector and its text, by which a page has its content.
    "Playground": ("p", "Try one of these"),
    "Runs": (".sl", "Runs 1 to"),
    "Trace": (".fields", ""),
    "Problems": (".card", "Fix:"),
    "Performance": ("th", "Step"),
    "Compare": ("h1", "Compare"),
    "Prompts": ("label", "Name this version"),
    "Experiments": ("button", "Review"),
    "Tune": ("label", "Budget"),
}


def click(page, locator, shows):
    taken = locator.evaluate(UNTIL_SHOWN, shows)
    settled(page)
    return taken


def link(page, name):
    return page.get_by_test_id("stTopNavLink").get_by_text(name, exact=True).last


def show(name, taken):
    print(f"{name:<40} first {taken[0]:>6.0f} ms   median {statistics.median(taken):>6.0f} ms", flush=True)


def load(page, address, selector):
    start = time.perf_counter()
    page.goto(address)
    page.wait_for_selector(selector)
    taken = (time.perf_counter() - start) * 1e3
    settled(page)
    return taken


def time_pages(page, url):
    show("Load the app at Runs", [load(page, f"{url}/runs", "tbody tr") for _ in range(5)])
    rounds = [{name: click(page, link(page, name), SHOWS[name]) for name in SHOWS} for _ in range(5)]
    for name in SHOWS:
        show(f"Go to {name}", [each[name] for each in rounds])
    opened = []
    for number in range(7):
        click(page, link(page, "Runs"), SHOWS["Runs"])
        opened.append(click(page, page.locator("tbody tr").nth(number), SHOWS["Trace"]))
    show("Click a run", opened)
    show("Click a step", [select_step(page, number) for number in range(1, 8)])
    show("Load the run of 5,001 steps", [load(page, f"{url}/trace?run=long&step=0", ".fields") for _ in range(3)])
    show("Click a step in it", [select_step(page, number) for number in range(1, 8)])


def select_step(page, number):
    return click(
        page, page.locator(".step").nth(number), (".st-key-view-step", f"{number} {'tool' if number % 2 else 'model'}")
    )


def time_forks(page, url):
    """From the click until the model's server has the request."""
    with ModelServer() as model:
        model.script = lambda body: "Hello."
        run, taken = steplens_json("run", "Say hello.", *model.flags("ollama"))["id"], []
        for _ in range(7):
            load(page, f"{url}/trace?run={run}", ".fields")
            button(page, "Fork").click()
            page.wait_for_timeout(4000 if not taken else 1000)  # The dialog warms a worker.
            model.arrivals.clear()
            clicked = page.get_by_role("button", name="Run fork").evaluate("(it) => (it.click(), Date.now())")
            taken.append(wait_for(lambda: model.arrivals)[0] * 1e3 - clicked)
        show("A fork's first request", taken)


def follow_memory(page, server, views):
    load(page, f"{server.url}/runs", "tbody tr")
    names = ["Trace", "Problems", "Performance", "Prompts", "Runs"]
    for number in range(views):
        name = names[number % len(names)]
        link(page, name).evaluate(UNTIL_SHOWN, SHOWS[name])
        if (number + 1) % max(views // 10, 1) == 0:
            print(
                f"After {number + 1:>5,} views: {psutil.Process(server.pid).memory_info().rss / 1e6:.0f} MB", flush=True
            )
            load(page, f"{server.url}/runs", "tbody tr")


with serving(stdout=subprocess.DEVNULL) as server, sync_playwright() as playwright:
    browser = playwright.chromium.launch(executable_path=chromium_path(), args=QUIET)
    tab = browser.new_page(viewport={"width": 1440, "height": 900})
    time.sleep(3)
    if sys.argv[1:]:
        follow_memory(tab, server, int(sys.argv[1]))
    else:
        time_pages(tab, server.url)
        time_forks(tab, server.url)
