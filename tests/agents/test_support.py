import pytest
from support.model_server import ask_for

from steplens.agent_core.outbox import outbox_in

REFUND = "Please refund order A1001."


def never(question):
    pytest.fail(f"it asked: {question}")


def refunds(database):
    return [item.title for item in outbox_in(database).all().values() if item.kind == "refund"]


@pytest.mark.parametrize(
    ("question", "title"),
    [
        ("What is your refund policy?", "Refunds"),
        ("Can I get a refund for order A1001 after two weeks?", "Refunds"),
        ("How long is the warranty?", "Warranty"),
        ("Do you ship for free?", "Shipping"),
        ("Don't refund A1001 yet, just tell me about returns.", "Returns"),
        ("请问退款政策是什么？", "退款"),
        ("订单 A1001 可以退货吗？", "退货"),
    ],
)
def test_a_question_about_policy_goes_to_the_knowledge_base_and_starts_no_refund(ask, question, title):
    run = ask(question, preset="support", approve=never)
    [search] = run.of_kind("retriever")
    assert search.name == "knowledge_base" and {"title": title} in search.labels["sources"]
    assert run.verdict == "clean" and "refund_order" not in [step.name for step in run.steps]


def test_intent_and_mood_are_steps_whose_results_the_agent_is_told(ask, model_server):
    run = ask("Hmm!", "It is about an Order.", "no idea", "Sorry.", preset="support")
    assert [step.name for step in run.of_kind("node")] == ["intent", "mood"] and run.output == "Sorry."
    assert model_server.requests[2]["messages"][1]["content"].endswith("its intent is order, its mood is unclear.")


def test_an_approved_refund_happens_once(ask, database):
    asked = []
    run = ask(REFUND, preset="support", approve=lambda question: asked.append(question) or True)
    assert asked == [f"Refund 59.90 USD for order A1001 (headphones)?\nReason: {REFUND}"]
    assert run.of_kind("tool")[-1].labels == {"approval": "approved"}
    assert "already refunded" in ask(REFUND, preset="support", approve=never).output
    assert len(refunds(database)) == 1
    assert "would be refunded" in ask(REFUND, preset="support", approve=never, dry_run=True).output


def test_two_calls_side_by_side_refund_once(ask, database):
    twice = ask_for("refund_order", order_id="A1001", reason="Broken")
    twice.calls *= 2
    run = ask(REFUND, "refund", "calm", twice, "Done.", preset="support", approve=lambda _: True)
    assert sorted(step.output[:8] for step in run.of_kind("tool")) == ["No refun", "Refunded"]


@pytest.mark.parametrize(("approve", "label"), [(lambda _: False, "rejected"), (None, "not asked")])
def test_no_refund_without_approval(ask, database, approve, label):
    step = ask(REFUND, preset="support", approve=approve).of_kind("tool")[-1]
    assert step.output.startswith("No refund") and step.labels == {"approval": label} and refunds(database) == []


@pytest.mark.parametrize(
    ("order", "why"), [("A1003", "more than 30 days"), ("A1004", "already"), ("A9999", "no order")]
)
def test_what_cannot_be_refunded_is_not_put_to_the_user(ask, order, why):
    assert why in ask(f"Refund {order}", preset="support", approve=never).of_kind("tool")[-1].output


def test_a_later_turn_knows_the_order(ask, database):
    ask("订单A1006到了吗", preset="support", conversation="c")
    ask("摔坏了，我要退款", preset="support", conversation="c", approve=lambda _: True)
    assert refunds(database) == ["62.00 USD for order A1006 (tea set)"]


def test_history_and_hand_over(ask, database):
    run = ask("I am C001 and this is terrible. Get me a human.", preset="support")
    assert "late parcel" in run.output and "A1002" in run.output and "upset" in run.of_kind("node")[1].output
    assert [(item.kind, item.run) for item in outbox_in(database).all().values()] == [("ticket", run.id)]
