"""Awkward values never cost a step, and secrets never reach the disk."""

import json
import subprocess
import sys
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.messages import HumanMessage
from langchain_core.tools import tool
from support.scripted import FINAL, act, agent, call, model, record, record_react

import steplens
from steplens.tracing import redaction
from steplens.tracing.capture.snapshot import snapshot
from steplens.tracing.prompts import messages_of
from steplens.tracing.redaction import REDACTED, clean, clean_data

ANY_TEXT = st.text(st.characters() | st.sampled_from("\0\ud83e\n"))
KEY = "sk-proj-" + "a1B2" * 10
PEM = "-----BEGIN RSA PRIVATE KEY-----\nMIIEowIBAAKCAQEAx7\nq9zLm3\n-----END RSA PRIVATE KEY-----"
SECRETS = {
    KEY: KEY,
    "我的密钥是" + KEY + "。": KEY,
    "ghp_" + "Ab1" * 12: "Ab1Ab1",
    "AKIA" + "ABCDEFGH12345678": "ABCDEFGH",
    "Authorization: Bearer abc123def456ghi789": "abc123",
    "Authorization: Basic dXNlcjpwYXNz": "dXNlcj",
    "postgresql://me:s3cr@t@db/x": "s3cr",
    "https://api.example/v1?key=abcd1234efgh5678&q=1": "abcd1234",
    '{"password": "correct horse"}': "horse",
    '{\\"api_key\\": \\"abcd1234efgh5678\\"}': "abcd1234",
    "DB_PASSWORD=swordfish": "swordfish",
    "my password is hunter22": "hunter22",
    "密码：abc12345": "abc12345",
    "eyJhbGciOiJIUzI1NiJ9.eyJzdWIiOiIxMjM0In0.c2lnbmF0dXJl": "c2lnbmF0",
    PEM: "MIIEow",
}
ORDINARY = [
    "The task-management-system-overview uses sk-learn and a risk-adjusted-return-on-capital-2024 model.",
    "A token: the smallest unit. Set max_tokens=4096, and the secret is patience.",
    "Enter your password: it must be long. The password is required. password = getpass()",
    "Bearer bonds; the key: insight. api_key: str. See https://example.com:8080/a@b and me@example.com.",
    "commit 3f2a9c1d4e5b6a7f8091a2b3c4d5e6f708192a3b, id 123e4567-e89b-12d3-a456-426614174000",
    "请重置密码，然后登录。",
]


@pytest.mark.parametrize("text", SECRETS)
@given(before=st.text(max_size=30), after=st.text(max_size=30))
def test_secrets_go_wherever_they_stand(text, before, after):
    cleaned = clean(f"{before} {text} {after}")
    assert REDACTED in cleaned and SECRETS[text] not in cleaned


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_text_is_left_alone(text):
    assert clean(text) == text


@given(st.lists(ANY_TEXT | st.sampled_from(list(SECRETS))).map(" ".join))
def test_cleaned_text_is_storable_and_keeps_its_lines(text):
    cleaned = clean(text)
    assert b"\0" not in cleaned.encode() and cleaned.count("\n") == text.count("\n")


def test_a_fields_name_can_show_a_secret():
    given_ = {
        "password": "plain",
        "token": "word",
        "auth": {"access_token": "x"},
        "properties": {"password": {"type": "string"}},
    }
    assert clean_data(given_) == given_ | {"password": REDACTED, "auth": {"access_token": REDACTED}}


def test_no_secret_reaches_the_disk(monkeypatch, database):
    monkeypatch.setenv("SHOP_API_KEY", "plain words only")
    monkeypatch.setattr(redaction, "_own_patterns", {})
    steplens.redact_pattern(r"ACME-\d+")
    leak = f"{KEY} plain words only ACME-4711"

    @tool(description=leak)
    def fetch(query: str) -> str:
        raise RuntimeError(leak)

    run = record(
        agent(call("fetch", query=leak), tools=[fetch]),
        {"messages": [("user", leak)]},
        RuntimeError,
        tags=[leak],
        run_name=leak,
    )
    assert run.input == f"{REDACTED} {REDACTED} {REDACTED}"
    # Read by another process: closing the file here would drop this one's locks.
    stored = subprocess.check_output(["cat", database.path, f"{database.path}-wal"])
    assert [secret for secret in (KEY, "plain words", "4711") if secret.encode() in stored] == []
    assert sys.platform == "win32" or database.path.stat().st_mode & 0o077 == 0


def test_a_growing_prompt_is_redacted_and_rebuilt_exactly():
    @tool
    def read(path: str) -> str:
        """Read a file."""
        return f"{path}\n{PEM}\n{KEY}"

    run = record_react(act("read", "a"), act("read", "b"), FINAL, tools=[read])
    prompt = messages_of(run, run.steps[-1])[0].content
    assert prompt.endswith(
        "".join(f"{act('read', path)}\nObservation: {clean(read.func(path))}\nThought: " for path in "ab")
    )


class Hostile:
    def __repr__(self):
        raise RuntimeError


LEAVES = st.one_of(
    st.none(),
    st.integers(),
    st.floats(),
    ANY_TEXT,
    st.binary(),
    st.dates(),
    st.builds(Hostile),
    st.builds(threading.Lock),
)
VALUES = st.recursive(
    LEAVES, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(LEAVES | st.tuples(st.integers()), inner)
)


@given(VALUES)
def test_any_value_becomes_strict_json(value):
    plain = clean_data(snapshot(value))
    assert json.loads(json.dumps(plain, allow_nan=False, ensure_ascii=False).encode()) == plain


def test_a_snapshot_marks_cycles_bounds_its_size_and_leaves_generators_alone():
    rows, doubling = (n for n in range(3)), []
    value = {"rows": rows, "names": ["b", "a"]}
    value["self"] = value
    copied = snapshot(value)
    value["names"].sort()
    assert (copied, list(rows)) == ({"rows": "<generator>", "names": ["b", "a"], "self": "[cycle]"}, [0, 1, 2])
    assert snapshot(list(range(30_000)))[-1] == "[cut: 10,001 more items]"
    for _ in range(200):
        doubling = [doubling, doubling]
    assert len(str(snapshot(doubling))) < 2_000_000


def test_awkward_text_and_huge_values_keep_their_step(either_database, traces):
    @tool
    def read(path: str) -> str:
        """Read a file."""
        return "你好\0\ud83e" + "x " * (redaction.MOST_CHARACTERS // 2)

    run = record(agent(call("read", path="简历\0\ud83e"), "ok", tools=[read]))
    assert run.steps[1].output.startswith("你好␀\ufffdx") and run.steps[1].output.endswith("[cut: 4 more characters]")
    assert run.steps[0].actions[0].arguments == {"path": "简历␀\ufffd"} and len(traces.runs(search="简历")) == 1


def test_an_image_is_replaced_by_its_type_and_size():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64," + "A" * 4_000_000}}
    run = record(model("A cat."), [HumanMessage([{"type": "text", "text": "What is this? "}, image])])
    assert run.input.startswith("What is this? [image/png, 3,000,") and len(str(run)) < 3000
