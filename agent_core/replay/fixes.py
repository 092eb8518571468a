"""Turns what a finding suggests into the changes of a fork."""

from ...tracing.analysis.versions import function_of
from ...tracing.records import Finding, Json, Run


def has_suggestion(finding: Finding) -> bool:
    return bool(finding.change) or finding.kind == "limit"


def suggested_changes(finding: Finding, run: Run, prompt: str, tools: dict[str, Json]) -> Json:
    changes = dict(finding.change)
    if sentence := changes.pop("prompt_addition", None):
        kept = prompt.rstrip()
        changes["prompt"] = f"{kept}\n{sentence}{prompt[len(kept) :]}".lstrip("\n")
    if additions := changes.pop("description_addition", None):
        changes["describe"] = {
            name: f"{function_of(tools[name]).get('description') or ''} {sentence}".strip()
            for name, sentence in additions.items()
            if name in tools
        }
    if finding.kind == "limit":
        changes["max_steps"] = 2 * max(run.model_calls, 1)
    return changes
