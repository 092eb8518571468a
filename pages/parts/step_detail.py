"""One step in full: Thought, Action and Observation, with what was sent and received one click away."""

import json

import streamlit as st

from ...tracing import units
from ...tracing.analysis.versions import function_of
from ...tracing.prompts import messages_of
from ...tracing.records import Message, Run, Step
from . import html, run_views, view

_MOST_MESSAGES = 60
_LONGEST_RAW = 200_000


def step_detail(run: Run, step: Step) -> None:
    found = [
        run_views.finding_card(finding, with_evidence=False) for finding in run.findings if step.index in finding.steps
    ]
    view.show(run_views.step_title(step), run_views.step_fields(run, step, True, 20_000), found, key="step")
    if step.kind == "model":
        choices = ["Prompt as sent", "Tools offered", "Raw reply", "Settings"]
        raw = st.pills("Show", choices, key="raw", label_visibility="collapsed")
        if raw:
            view.show((_prompt, _tools, _reply, _settings)[choices.index(raw)](run, step), key="raw")
    elif step.labels:
        view.show(
            html.fields(
                (key, html.text_block(units.as_shown(value), "mono"))
                for key, value in step.labels.items()
                if key not in ("result_from", "injected", "approval")
            ),
            key="raw",
        )
    if len(step.output or "") > 20_000:
        st.download_button(
            "Download the whole output", lambda: step.output or "", f"step-{step.index}.txt", on_click="ignore"
        )


def _message(message: Message) -> tuple[str, object]:
    calls = "".join(f"\n→ {action.tool} {units.as_shown(action.arguments)}" for action in message.actions)
    return message.role, html.text_block((message.content + calls).strip("\n"), "mono boxed", _LONGEST_RAW)


def _prompt(run: Run, step: Step) -> object:
    messages = messages_of(run, step)
    if len(messages) <= _MOST_MESSAGES:
        return html.fields(map(_message, messages)) if messages else html.faint("The recording holds no prompt.")
    skipped = ("…", html.faint(f"{len(messages) - _MOST_MESSAGES:,} more messages. `steplens show --json` has all."))
    return html.fields([*map(_message, messages[:5]), skipped, *map(_message, messages[5 - _MOST_MESSAGES :])])


def _tools(run: Run, step: Step) -> object:
    if not step.tools:
        return html.faint("This agent lists its tools in the prompt." if step.dialect else "No tools were offered.")
    return [
        html.div(
            html.tag("b", tool.get("name")),
            html.text_block(tool.get("description")),
            html.text_block(units.as_shown(tool.get("parameters")), "mono boxed"),
        )
        for tool in map(function_of, step.tools)
    ]


def _reply(run: Run, step: Step) -> object:
    calls = [
        {"id": action.id, "name": action.tool, "arguments": action.arguments}
        for action in step.actions
        if not step.dialect
    ]
    rows = {
        "text": step.output,
        "tool calls": json.dumps(calls, ensure_ascii=False, indent=2) if calls else None,
        "stopped by": step.finish_reason,
        "rejected": step.rejection,
    }
    return html.fields(
        (label, html.text_block(text, "mono boxed", _LONGEST_RAW)) for label, text in rows.items() if text is not None
    )


def _settings(run: Run, step: Step) -> object:
    shown = {"provider": step.provider, "endpoint": step.endpoint, "answered by": step.response_model, **step.settings}
    return html.fields(
        (key, html.text_block(units.as_shown(value), "mono")) for key, value in shown.items() if value is not None
    )
