"""What the tools that change something share: dry runs, approval and the outbox."""

from ...tracing.records import new_id, now_us
from ..current import current_run
from ..outbox import OutboxItem, OutboxKind, outbox_in


def is_dry_run() -> bool:
    """Outside a run there is nobody to ask and nowhere to keep anything, so that counts as one too."""
    run = current_run.get(None)
    if run and run.dry_run:
        run.label_step(result_from="dry run")
    return run is None or run.dry_run


def refusal_of(question: str) -> str | None:
    """Asks the user. Returns why the tool must not go on, or None if it may."""
    run = current_run.get()
    run.label_step(approval="waiting")
    granted = run.ask(question)
    run.label_step(approval={True: "approved", False: "rejected", None: "not asked"}[granted])
    if granted is None:
        return "it needs the user's approval, and nobody was there to give it"
    return None if granted else "the user rejected it"


def keep(kind: OutboxKind, title: str, body: str, state: str, key: str | None = None) -> None:
    run = current_run.get()
    outbox_in(run.database).put(key or new_id(), OutboxItem(kind, title, body, state, run.block.id, now_us()))
