"""A finished tuning in words, as JSON, as Python, and as named versions."""

from dataclasses import dataclass

from msgspec import to_builtins

from ..agent_core.saved import as_python, saved_setups
from ..agent_core.setup import Setup
from ..tracing.analysis.versions import VERSION_NAMES, Version, version_of
from ..tracing.records import Json
from ..tracing.store.database import Database
from ..tracing.store.documents import Collection
from .phrases import gain_with_interval, how_to_settle, percent
from .tune_records import Proof, Tuning, Wording
from .tune_wording import changes_between, tokens_in


@dataclass
class TuneResult:
    tuning: Tuning
    original: Wording
    found: Wording
    proof: Proof

    @staticmethod
    def of(tuning: Tuning) -> TuneResult:
        assert tuning.original and tuning.best and tuning.proof
        return TuneResult(tuning, tuning.original, tuning.best, tuning.proof)

    @property
    def keeps_original(self) -> bool:
        return (self.proof.comparison.difference or 0) <= 0

    @property
    def advised(self) -> Wording:
        return self.original if self.keeps_original else self.found

    @property
    def changes(self) -> Json:
        return changes_between(self.original, self.advised)

    @property
    def added_tokens(self) -> int:
        return tokens_in(self.advised) - tokens_in(self.original)

    @property
    def setup(self) -> Setup:
        """The baseline with the new text, less any code and key."""
        return Setup().changed(self.tuning.variants[0].values).changed(self.changes)

    def headline(self) -> str:
        proof, versus = self.proof, self.proof.comparison
        if not versus.cases:
            return "Keep the original: no held-out case could be scored, so nothing is proven."
        on = f"on {versus.cases:,} held-out cases"
        if self.found == self.original:
            return f"Nothing that was tried helped, so keep the original. It passes {percent(proof.before)} {on}."
        figures = f"{percent(proof.before)} before and {percent(proof.after)} after {on} ({gain_with_interval(versus)})"
        if self.keeps_original:
            return f"Keep the original: the best text found did not help, with {figures}."
        if versus.verdict == "better":
            return f"Use the new text: it is better, with {figures}."
        return f"The new text may help, but that is not proven, with {figures}: {how_to_settle(versus)}."

    def footnote(self) -> str:
        proof = self.proof
        said = [f"It took {self.tuning.calls:,} model calls."]
        if not self.keeps_original:
            said.append(f"Cases fixed: {len(proof.fixed)}, broken: {len(proof.broken)}.")
            said.append(
                f"The new text {'adds' if self.added_tokens >= 0 else 'saves'} about {abs(self.added_tokens):,} tokens a call."
            )
        if proof.unscored:
            said.append(
                f"Held-out cases not scored, for an outage, a missing Observation or lack of calls: {proof.unscored}."
            )
        return " ".join(said)

    def texts(self) -> list[tuple[str, str, str]]:
        """What changed: each with its label, its old text and its new."""
        old, new = {tool.tool: tool for tool in self.original.tools}, self.advised
        rows = [("Prompt", self.original.prompt, new.prompt)]
        rows.append(("Order of the tools", ", ".join(old), ", ".join(tool.tool for tool in new.tools)))
        for tool in new.tools:
            before = old[tool.tool]
            rows += [
                (f"Name of {tool.tool}", before.name, tool.name),
                (f"Description of {tool.tool}", before.description, tool.description),
            ]
            rows += [
                (f"Description of {tool.tool}.{name}", dict(before.arguments)[name], text)
                for name, text in tool.arguments
            ]
        return [row for row in rows if row[1] != row[2]]

    def as_json(self) -> Json:
        """The texts are whole setup keys, with what the baseline already set, so they can be pasted into a variant."""
        setup, proof = self.setup, self.proof
        return {
            "id": self.tuning.id,
            "headline": self.headline(),
            **{key: getattr(setup, key) for key in ("describe", "rename", "prompt", "describe_argument", "offer")},
            "before": proof.before,
            "after": proof.after,
            **to_builtins(proof.comparison),
            "model_calls": self.tuning.calls,
            "kept_original": self.keeps_original,
            "added_tokens": self.added_tokens,
            "examples": self.advised.examples,
            "fixed": [case + 1 for case in proof.fixed],
            "broken": [case + 1 for case in proof.broken],
            "unscored": proof.unscored,
            "attempts": to_builtins(self.tuning.attempts),
        }

    def as_python(self) -> str:
        """Assumes that each tool is a variable of its own name."""
        changes = self.changes
        lines = [as_python(Version("", "prompt", "", changes["prompt"]))] if "prompt" in changes else []
        lines += [as_python(Version("", "tool", tool, text)) for tool, text in changes.get("describe", {}).items()]
        lines += [f"{_variable(tool)}.name = {name!r}" for tool, name in changes.get("rename", {}).items()]
        if "offer" in changes:
            lines.append(f"TOOLS = [{', '.join(map(_variable, changes['offer']))}]")
        if "describe_argument" in changes:
            lines += [
                "# Put each in its argument's Annotated[...] or Field(description=...).",
                f"ARGUMENTS = {changes['describe_argument']!r}",
            ]
        return "\n".join(lines)

    def save_as_version(self, database: Database, name: str) -> None:
        """The trials have already recorded each text as a version. This names them, and saves the setup as a whole."""
        changes = self.changes
        versions = [version_of("prompt", "", changes["prompt"])] if "prompt" in changes else []
        changed = {*changes.get("describe", ()), *changes.get("rename", ())}
        versions += [
            version_of("tool", tool.name, tool.description) for tool in self.advised.tools if tool.tool in changed
        ]
        Collection(database, VERSION_NAMES, str).put_all((version.id, name) for version in versions)
        saved_setups(database).put(name, self.setup.shareable())


def _variable(tool: str) -> str:
    return as_python(Version("", "tool", tool, "")).partition(".")[0]
