import re

import pytest
from support.spans import kinds, outline
from support.trace_files import ANSWER, ASK, LABELLED, LOGS, blue, chain, green, observed

from steplens.tracing.errors import SteplensError
from steplens.tracing.prompts import messages_of

COPIES = {
    "as printed": lambda log: log,
    "no colours": lambda log: re.sub(r"\x1b\[[\d;]*m", "", log),
    "escape lost": lambda log: log.replace("\x1b", ""),
    "powershell": lambda log: log.replace("\n", "\r\n").encode("utf-16"),
    "after other output": lambda log: '[INFO] starting\n{"level": "debug"}\n' + log,
}


@pytest.mark.parametrize("copy", COPIES)
@pytest.mark.parametrize("style", LOGS)
def test_a_log_gives_its_steps_however_it_was_copied(bring, style, copy):
    [run] = bring(COPIES[copy](LOGS[style]))
    assert outline(run) == [("model", "model"), ("tool", "weather"), ("model", "model")]
    assert (run.steps[1].input, run.steps[1].output, run.steps[1].requested_by) == ("Paris", "Sunny all day.", 0)
    assert (run.output, run.verdict) == ("It is sunny.", "clean")


def test_native_tool_calls(bring):
    asked = green("\nInvoking: `add` with `{'a': 2, 'b': None}`\nresponded: Let me add.\n\n")
    [run] = bring(chain(asked, blue("2"), green("It is 2.")))
    assert (run.steps[0].thought, run.steps[1].input) == ("Let me add.", {"a": 2, "b": None})
    assert (run.steps[1].output, run.output) == ("2", "It is 2.")


def test_what_a_log_lacks_stays_unknown_and_out_of_the_statistics(bring, traces):
    [run] = bring(LABELLED)
    assert (run.started_us, run.duration_ms, run.input_tokens, run.cost_usd, run.input) == (None,) * 5
    assert traces.stats()["p50_ms"].isna().all() and traces.slowest().empty


def test_equal_runs_in_one_log_are_two_and_a_second_import_adds_none(bring, traces):
    assert len(bring(LABELLED * 2)) == 2
    bring(COPIES["no colours"](LABELLED * 2))
    assert len(traces.runs()) == 2


@pytest.mark.parametrize("copy", ["as printed", "no colours"])
def test_an_agent_within_a_tool_belongs_to_the_run(bring, copy):
    outer = chain(green("Action: helper\nAction Input: go"), LABELLED, observed("It is sunny."), green(ANSWER))
    [run] = bring(COPIES[copy](outer))
    assert [(step.kind, step.parent) for step in run.steps] == [
        *(("model", None), ("tool", None), ("agent", 1), ("model", 2), ("tool", 2), ("model", 2), ("model", None))
    ]
    assert (run.steps[1].output, run.steps[2].output) == ("It is sunny.", "It is sunny.")


def test_a_verbose_inner_chain_gives_the_prompt_and_the_question(bring):
    prompt = "Action Input: its input\nQuestion: Weather in Paris?\nThought:"
    inner = chain("Prompt after formatting:\n", green(prompt), name="LLMChain")
    [run] = bring(chain(inner, green(ASK), observed("Sunny."), inner, green(ANSWER)))
    assert (run.input, run.model_calls, run.steps[1].output) == ("Weather in Paris?", 2, "Sunny.")
    assert messages_of(run, run.steps[2])[0].content == prompt


def test_a_run_that_is_cut_off_does_not_swallow_the_next(bring):
    cut, whole = bring(chain(green(ASK), finished=False) + LABELLED)
    assert (cut.status, cut.verdict, cut.steps[1].status, cut.steps[1].output) == ("cancelled", None, "cancelled", None)
    assert whole.verdict == "clean"


def test_a_log_that_lacks_its_beginning(bring):
    [run] = bring(LABELLED.partition("chain...")[2])
    assert (run.tool_calls, run.output) == (1, "It is sunny.")


def test_an_action_with_an_answer_is_a_parse_error(bring):
    both = green(f"Parsing LLM output produced both a final answer and a parse-able action:: {ASK}\nFinal Answer: Rain")
    [run] = bring(chain(both, "\nObservation: Invalid or incomplete response\nThought:", green(ANSWER)))
    assert (kinds(run)[0], run.findings[0].cause) == ("parse_error", "action_and_answer")
    assert (run.tool_calls, run.verdict, run.steps[0].feedback) == (0, "recovered", "Invalid or incomplete response")


def test_a_tool_that_returns_directly_is_no_limit(bring):
    [run] = bring(chain(green(ASK), blue("Sunny."), green("")))
    assert (run.status, kinds(run)) == ("ok", [])


def test_endless_nesting_is_refused(bring):
    with pytest.raises(SteplensError, match="nested more than 50 deep"):
        bring("> Entering new A chain...\n" * 60 + "> Finished chain.\n" * 60)
