"""Customer service for a sample shop: orders, customers, policies, refunds and hand-over."""

import re
import threading
import unicodedata
from typing import Annotated, Any

from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.tools import ToolException, tool

from ...tracing.records import Json
from ...tracing.store import sample_shop
from ...tracing.units import shorten
from ..current import current_run
from ..outbox import outbox_in
from .articles import find_articles
from .effects import is_dry_run, keep, refusal_of

_refunding = threading.Lock()
_REFUND_DAYS = 30
_SAMPLE = " (Sample shop.)"
OrderId = Annotated[str, "Such as A1001"]


class KnowledgeBase(BaseRetriever):
    def _get_relevant_documents(self, query: str, **kwargs: Any) -> list[Document]:
        return [Document(found.text, metadata={"title": found.title}) for found in find_articles("policies", query)]


@tool
def search_policies(keywords: Annotated[str, "What is asked about"]) -> str:
    """Search the shop's rules on returns, refunds, shipping, warranty and payment."""
    found = KnowledgeBase().invoke(keywords, {"run_name": "knowledge_base"})
    listed = "\n".join(f"{document.metadata['title']}: {document.page_content}" for document in found)
    return (listed or "No policy covers that.") + _SAMPLE


@tool
def get_order(order_id: OrderId) -> str:
    """Look up an order's status."""
    order = _order(order_id)
    return (_described(order) if order else f"There is no order {shorten(order_id, 40)}.") + _SAMPLE


@tool
def customer_history(customer: Annotated[str, "A customer number, such as C001"]) -> str:
    """List a customer's past orders and contacts."""
    known = next((row for row in sample_shop.customers() if row["id"] == _as_id(customer, "C")), None)
    if known is None:
        return f"There is no customer {shorten(customer, 40)}.{_SAMPLE}"
    orders = map(_described, sample_shop.orders_of(known["id"]))
    return "\n".join([f"{known['id']}, {known['tier']} customer. {known['contacts']}", *orders]) + _SAMPLE


@tool
def refund_order(order_id: OrderId, reason: Annotated[str, "The customer's reason"]) -> str:
    """Refund an order, only when the customer asks for their money back."""
    order = _order(order_id)
    if order is None:
        return f"No refund: there is no order {shorten(order_id, 40)}.{_SAMPLE}"
    if obstacle := _obstacle(order):
        return f"No refund: {obstacle}.{_SAMPLE}"
    what = f"{order['price']:.2f} USD for order {order['id']} ({order['item']})"
    if is_dry_run():
        return f"Dry run: {what} would be refunded."
    if refusal := refusal_of(f"Refund {what}?\nReason: {reason}"):
        return f"No refund: {refusal}. Do not try again."
    with _refunding:
        if obstacle := _obstacle(order):  # Another call may have refunded it while this one waited.
            return f"No refund: {obstacle}.{_SAMPLE}"
        keep("refund", what, reason, "refunded", key=f"refund {order['id']}")
    return f"Refunded {what}.{_SAMPLE}"


@tool
def hand_over(summary: Annotated[str, "The problem, briefly"]) -> str:
    """Pass the customer to a human colleague."""
    if not summary.strip():
        raise ToolException("say what the problem is.")
    if is_dry_run():
        return "Dry run: a ticket for a person would be opened."
    keep("ticket", shorten(summary, 60), summary, "open")
    return "A ticket for a person is in the local outbox." + _SAMPLE


def _as_id(text: str, letter: str) -> str:
    found = re.search(r"[A-Z]?\d+", unicodedata.normalize("NFKC", text).upper())
    return "" if found is None else letter * found[0].isdigit() + found[0]


def _order(order_id: str) -> Json | None:
    return sample_shop.order_by_id(_as_id(order_id, "A"))


def _status(order: Json) -> str:
    """Dry runs see the shop as it came, so that every trial of an experiment starts the same."""
    run = current_run.get(None)
    is_refunded = run and not run.dry_run and outbox_in(run.database).get(f"refund {order['id']}")
    return "refunded" if is_refunded else str(order["status"])


def _described(order: Json) -> str:
    placed = f"placed {order['age_days']} days ago by {order['customer']}"
    return f"Order {order['id']}: {order['item']}, {order['price']:.2f} USD, {placed}, now {_status(order)}."


def _obstacle(order: Json) -> str | None:
    if _status(order) == "refunded":
        return f"order {order['id']} is already refunded"
    return f"order {order['id']} is more than {_REFUND_DAYS} days old" if order["age_days"] > _REFUND_DAYS else None
