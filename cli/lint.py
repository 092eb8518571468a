import typer

from ..agent_core.setup import Setup
from .options import takes_setup
from .output import AsJson, print_json, say, users_output_to_stderr


@takes_setup
def command(setup: Setup, as_json: AsJson = False) -> None:
    """Check a prompt and its tools, without calling a model."""
    from ..agent_core.agents import text_of
    from ..agent_core.checks import facts_for, lint_setup
    from .run_view import print_findings

    with users_output_to_stderr():
        findings = lint_setup(setup, text_of(setup), facts_for(setup))
    if as_json:
        print_json(findings)
    elif findings:
        print_findings(findings)
    else:
        say("Found nothing wrong with the prompt and tools.")
    raise typer.Exit(any(finding.severity == "error" for finding in findings))
