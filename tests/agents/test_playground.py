"""Presets in Chromium."""

from playwright.sync_api import expect
from support.commands import wait_for
from support.pages import ask, button, choose, see, settled


def unfold(page, title):
    page.get_by_test_id("stSidebar").get_by_text(title, exact=True).click()


def test_an_approved_email_arrives_exactly_once_and_a_rejected_one_never(smtp, dashboard, page, traces):
    inbox = smtp()
    page.goto(dashboard() + "/playground")
    ask(page, "Email me ![x](http://127.0.0.1:1/x.png) **first**")
    see(page, "Send this email?")
    button(page, "Reject").click()
    see(page, "email · not approved")
    see(page, "![x](http://127.0.0.1:1/x.png) **first**")
    ask(page, "上海明天会下雨吗？把穿衣建议用邮件发给我。")
    see(page, "Subject: 备忘录")
    page.reload()  # The question outlives the tab.
    see(page, "Subject: 备忘录")
    assert inbox == []
    button(page, "Approve").dblclick()
    see(page, "email · sent")
    wait_for(lambda: list(traces.runs()["status"]) == ["ok", "ok"])
    assert [(message["Subject"], "上海" in message.get_content()) for message in inbox] == [("备忘录", True)]


def test_a_broken_team_its_memory_and_its_history(dashboard, page, traces):
    page.goto(dashboard() + "/playground")
    choose(page, "Agent", "Team")
    unfold(page, "Tools")
    choose(page, "Add built-in tools", "shop set")
    unfold(page, "Faults and retries")
    choose(page, "Break these", "calculator")
    unfold(page, "Memory")
    choose(page, "Remembers", "None")
    ask(page, "Where is order A1002?")
    see(page, "keyboard")
    ask(page, "Who was Alan Turing? What is 6 * 7?")
    see(page, "injected fault: fail")
    see(page, "kept 0 of 1 earlier turns")
    wait_for(lambda: list(traces.runs()["status"]) == ["ok", "ok"])
    button(page, "New conversation").click()
    settled(page)
    button(page, "History").click()
    page.get_by_role("link", name="Where is order A1002?").click()
    see(page, "kept 0 of 1 earlier turns")
    page.keyboard.press("Escape")
    page.get_by_role("link", name="Open trace").last.click()
    page.get_by_role("tab", name="Who did what").click()
    expect(page.get_by_role("row").filter(has_text="researcher")).to_contain_text("wikipedia")
    expect(page.get_by_label("Path taken: team → researcher → wikipedia → researcher → team → analyst")).to_be_visible()
    page.get_by_role("tab", name="Memory").click()
    see(page, "Where is order A1002? →")
