"""The import box and the download buttons, in a browser."""

import json
from pathlib import Path

from playwright.sync_api import expect
from support.trace_files import CHAT, LABELLED


def test_paste_download_and_upload(dashboard, page, traces):
    url = dashboard()
    page.goto(f"{url}/runs")
    page.get_by_role("button", name="Import").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Paste a log or a trace").fill("![x](http://127.0.0.1:1/x.png)")
    dialog.get_by_role("button", name="Import").click()
    expect(dialog.get_by_text("its format is unknown")).to_be_visible()
    dialog.get_by_label("Paste a log or a trace").fill(LABELLED)
    dialog.get_by_role("button", name="Import").click()
    page.wait_for_url("**/trace?run=*")
    expect(page.get_by_text("It is sunny.").first).to_be_visible()

    page.get_by_role("button", name="More").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download JSONL").click()
    assert json.loads(Path(download.value.path()).read_text())["run"]["id"] == traces.run("last").id

    page.goto(f"{url}/runs")
    page.get_by_role("button", name="Import").first.click()
    lines = json.dumps({"messages": CHAT}) + "\nbroken\n"
    dialog.locator("input[type=file]").set_input_files(
        {"name": "chats.jsonl", "mimeType": "text/plain", "buffer": lines.encode()}
    )
    expect(dialog.get_by_text("chats.jsonl")).to_be_visible()
    dialog.get_by_role("button", name="Import").click()
    expect(dialog.get_by_text("chats.jsonl, line 2")).to_be_visible()
    page.keyboard.press("Escape")

    page.get_by_role("button", name="Export").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert "上海下雨吗？" in Path(download.value.path()).read_text("utf-8-sig")
