"""Lint for a setup, with what its model's server can tell."""

from contextlib import suppress

from msgspec.structs import replace

from ..tracing.diagnosis.lint import AgentText, lint
from ..tracing.errors import SteplensError
from ..tracing.records import Finding
from .models import endpoint_of
from .ollama import ModelFacts, model_facts
from .setup import Setup


def facts_for(setup: Setup) -> ModelFacts:
    """Lint needs no model, so a server that does not answer only leaves these unknown."""
    if setup.provider == "ollama":
        with suppress(SteplensError):
            return model_facts(endpoint_of(setup), setup.model_name)
    return ModelFacts(None, None)


def lint_setup(setup: Setup, text: AgentText, facts: ModelFacts) -> list[Finding]:
    return lint(
        replace(
            text, provider=setup.provider, supports_tools=facts.supports_tools, num_ctx=setup.num_ctx or facts.num_ctx
        )
    )
