"""What a failed model call means, and what to do next."""

import re

from .records import Step

# cause, how providers say it, what happened, the fix
_KNOWN = (
    (
        "no_model",
        r"model .{0,200}not found|model_not_found|ModelNotFound|model .{0,200}does not exist",
        "{where} has no model {model}",
        "Check the model's name.",
    ),
    (
        "no_tools",
        r"does not support tools|tool.{0,30}not supported",
        "{model} does not support tools",
        "Choose a model that does, or use the react style.",
    ),
    (
        "key",
        r"Authentication|\b401\b|(?:Incorrect|Invalid|Missing) API.?key|invalid_api_key",
        "{where} refused the API key",
        "Check the key, and that it belongs to this endpoint.",
    ),
    (
        "quota",
        r"insufficient_quota|Insufficient Balance|\b402\b",
        "The account at {where} is out of credit",
        "Add credit, or switch to a local model.",
    ),
    (
        "rate_limit",
        r"RateLimit|\b429\b",
        "{where} is limiting the rate of requests",
        "Wait a little, or run fewer requests at once.",
    ),
    (
        "context",
        r"context.length|maximum context|ContextOverflow|prompt is too long",
        "The prompt is too long for {model}",
        "Shorten the history or the tools' results, or choose a larger context.",
    ),
    ("timeout", r"Timeout|timed out", "{where} did not answer in time", "Allow more time, or choose a smaller model."),
    (
        "connection",
        r"Connect(?:ion)?Error|Connection (?:error|refused)|Failed to connect",
        "Cannot reach {where}",
        "Check the address and the network.",
    ),
)
_OLLAMA_FIXES = {
    "no_model": "Download it with `ollama pull {model}`.",
    "connection": "Start it with `ollama serve`, or set OLLAMA_HOST to where it runs.",
}


def explain_model_error(step: Step) -> tuple[str, str, str]:
    """The cause, what happened, and the fix."""
    said = f"{step.error_type or ''} {(step.error or '')[:2000]}"
    is_ollama = step.provider == "ollama"
    place = f"Ollama at {step.endpoint}" if is_ollama and step.endpoint else step.endpoint or "the provider"
    names = {"model": step.name, "where": place}
    for cause, pattern, what, fix in _KNOWN:
        if re.search(pattern, said, re.I):
            what = what.format(**names).replace("the provider", "The provider", what.startswith("{where}"))
            return cause, f"{what}.", (_OLLAMA_FIXES.get(cause, fix) if is_ollama else fix).format(**names)
    reason = (step.error or "no reason given").strip().partition("\n")[0][:200]
    return (
        "other",
        f"The call to {step.name} failed: {reason}",
        "Try again; if it keeps failing, add a retry or a fallback model.",
    )
