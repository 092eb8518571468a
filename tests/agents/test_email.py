import threading
import time

import pytest
from support.model_server import ask_for

from steplens.agent_core.outbox import outbox_in
from steplens.agent_core.running import RunContext, finished_run, run_agent
from steplens.agent_core.setup import Setup


@pytest.fixture
def send(ask):
    """Returns the tool's step."""

    def once(subject="Rain", to="me", approve=lambda _: True, **options):
        call = ask_for("send_email", subject=subject, body="带伞。\n.\nBye", to=to)
        return ask("Email me.", call, "Done.", approve=approve, **options).steps[1]

    return once


def states(database):
    return [item.state for item in outbox_in(database).all().values()]


def test_without_smtp_it_goes_to_the_outbox_and_says_so(send, database):
    step = send(approve=pytest.fail)
    assert "local outbox" in step.output and "not sent" in step.output and states(database) == ["not sent"]


@pytest.mark.parametrize("security", ["ssl", "starttls"])
def test_an_approved_email_arrives_once_and_whole(send, smtp, database, security):
    inbox, subject = smtp(security), "上海明天有雨，请带伞并穿上外套，" * 5
    assert send(subject).output == "The email was sent to me@example.com."
    [message] = inbox
    assert (message["Subject"], message.recipients) == (subject, ["me@example.com"])
    assert message.get_content().splitlines() == ["带伞。", ".", "Bye"] and states(database) == ["sent"]


@pytest.mark.parametrize("approve", [lambda _: False, None])
def test_nothing_is_sent_without_approval(send, smtp, database, approve):
    inbox = smtp()
    assert "not sent" in send(approve=approve).output and inbox == [] and states(database) == ["not approved"]


def test_a_dry_run_asks_nothing_and_leaves_nothing(send, smtp, database):
    inbox = smtp()
    assert send(approve=pytest.fail, dry_run=True).output.startswith("Dry run") and inbox == states(database) == []


@pytest.mark.parametrize("gap", ["\r\n", "\n", "\u2028", "=?utf-8?q?=0D=0A?="])
def test_a_line_break_in_the_subject_adds_no_header(send, smtp, gap):
    inbox = smtp()
    send(f"Hello{gap}Bcc: other@example.com")
    [message] = inbox
    assert message["Bcc"] is None and message.recipients == ["me@example.com"]
    assert message["Subject"].endswith("Bcc: other@example.com") and len(message["Subject"].splitlines()) == 1


@pytest.mark.parametrize("to", ["a@example.com\nBcc: b@example.com", "a@example.com, b@example.com", "nobody"])
def test_the_recipient_is_one_plain_address(send, smtp, to):
    inbox = smtp()
    assert "is not one email address" in send(to=to, approve=pytest.fail).error and inbox == []


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("STEPLENS_SMTP_PASSWORD", "wrong-password", "SMTPAuthenticationError"),
        ("SSL_CERT_FILE", "", "CERTIFICATE_VERIFY_FAILED"),
        ("STEPLENS_SMTP_PORT", "many", "must be a port number"),
        ("STEPLENS_EMAIL_TO", "", "address is not known"),
    ],
)
def test_a_failure_is_an_error_observation(send, smtp, monkeypatch, name, value, said):
    inbox = smtp()
    monkeypatch.setenv(name, value)
    step = send()
    assert step.status == "error" and said in step.output and inbox == []


def test_a_server_without_starttls_gets_no_password_and_no_email(send, smtp, monkeypatch):
    inbox = smtp("none")
    monkeypatch.setenv("STEPLENS_SMTP_SECURITY", "starttls")
    assert "STARTTLS" in send().error and inbox == []


def test_an_offline_run_reaches_no_other_machine(ask, monkeypatch, no_connections):
    monkeypatch.setenv("STEPLENS_SMTP_HOST", "mail.invalid")
    monkeypatch.setenv("STEPLENS_SMTP_FROM", "agent@example.com")
    assert "uses no network" in ask("Email me hello.", approve=pytest.fail).output


def test_waiting_for_the_user_uses_up_no_timeout_and_causes_no_retry(send, smtp):
    inbox = smtp()
    step = send(approve=lambda _: time.sleep(0.3) or True, tool_timeout=0.05, tool_retries=2, tool_cache=True)
    assert (step.status, step.failed_attempts, len(inbox)) == ("ok", [], 1)


def test_an_approval_that_comes_after_stop_sends_nothing(smtp, database):
    inbox, stop = smtp(), threading.Event()
    context = RunContext(database, stop=stop, approve=lambda _: stop.set() or True)
    assert finished_run(database, run_agent(Setup(), "Email me hello.", context)).status == "cancelled"
    assert inbox == []
