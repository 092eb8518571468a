"""What a person does on a page."""

import re

from playwright.sync_api import expect


def button(page, name):
    return page.get_by_role("button", name=re.compile(rf"(^|\s){re.escape(name)}$"))


def see(page, text):
    expect(page.get_by_text(text).first).to_be_visible()


def settled(page):
    page.wait_for_timeout(300)
    page.wait_for_selector('[data-test-script-state="notRunning"]')


def fill(page, label, text):
    page.get_by_label(label, exact=True).fill(text)
    page.get_by_label(label, exact=True).blur()
    settled(page)


def choose(page, label, option):
    settled(page)
    box = page.get_by_role("combobox", name=re.compile(f"{label}$"))
    box.click()
    box.fill(option)  # A long list draws only the options in view.
    page.get_by_role("option", name=option).first.click()
    page.keyboard.press("Escape")
    settled(page)


def ask(page, question):
    expect(page.get_by_placeholder("Ask the agent")).to_be_enabled()
    settled(page)
    page.get_by_placeholder("Ask the agent").fill(question)
    page.get_by_placeholder("Ask the agent").press("Enter")


def open_page(page, name):
    page.get_by_test_id("stTopNavLink").get_by_text(name, exact=True).last.click()
    page.wait_for_url(re.compile(name.lower()))
