"""Real processes that are killed, stopped, forked and locked out."""

import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
from contextlib import closing
from pathlib import Path

import pytest
from support.commands import ROOT, steplens_command, wait_for
from support.packaging import built_wheel, older_python
from support.scripted import model, recorded, traced

import steplens
from steplens.tracing.capture import writer
from steplens.tracing.diagnosis.headline import headline

PRELUDE = """
import os, sys, time
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
import steplens

def ask(text="Hi"):
    return FakeListChatModel(responses=["Hello"]).invoke(str(text), {"callbacks": [steplens.TraceHandler()]}).text

@tool
def hang(seconds: int) -> str:
    "Wait."
    time.sleep(seconds)

def hang_in_a_run():
    with steplens.trace():
        ask()
        hang.invoke({"seconds": 200})
"""


@pytest.fixture
def start():
    started = []

    def start_script(source):
        path = Path(f"script{len(started)}.py")
        path.write_text(PRELUDE + textwrap.dedent(source))
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen([sys.executable, path], text=True, start_new_session=True, **pipes))
        return started[-1]

    yield start_script
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()


def finish(process):
    out, err = process.communicate(timeout=200)
    assert process.returncode == 0, err
    return out, err


def hanging_run():
    return wait_for(lambda: next((run for run in recorded() if len(run.steps) == 2), None))


def test_a_stopped_process_is_running_and_a_killed_one_abandoned(either_database, start, traces):
    process = start("hang_in_a_run()")
    run_id = hanging_run().id
    process.send_signal(signal.SIGSTOP)
    assert (traces.run(run_id).status, traces.delete(run_id)) == ("running", 0)
    process.kill()
    wait_for(lambda: len(traces.runs(status="abandoned", verdict="failed")))
    assert headline(traces.run(run_id)) == "Its process died during step 1 (hang)."
    assert traces.run(run_id).steps[0].output == "Hello" and traces.delete(run_id) == 1


def test_a_forked_child_does_not_keep_its_dead_parents_run_alive(start, traces):
    process = start("""
        ask(); steplens.flush()
        if os.fork() == 0:
            os.close(1); os.close(2); time.sleep(100); os._exit(0)
        hang_in_a_run()
    """)
    hanging_run()
    process.kill()
    try:
        wait_for(lambda: len(traces.runs(status="abandoned")))
    finally:
        os.killpg(process.pid, signal.SIGKILL)


def test_ctrl_c_cancels_the_run(start):
    process = start("import signal; signal.signal(signal.SIGINT, signal.default_int_handler); hang_in_a_run()")
    hanging_run()
    process.send_signal(signal.SIGINT)
    process.wait()
    assert [(run.status, run.steps[1].status) for run in recorded()] == [("cancelled", "cancelled")]


def test_a_burst_is_whole_at_a_normal_exit(start, traces):
    finish(start("for n in range(3000): ask(n)"))
    assert sorted(map(int, traces.runs(limit=None, status="ok")["input"])) == list(range(3000))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_pool_workers_that_are_terminated_lose_nothing(start, traces, method):
    finish(
        start(f"""
        import multiprocessing
        if __name__ == "__main__":
            ask(100)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                pool.map(ask, range(20))
    """)
    )
    assert sorted(map(int, traces.runs(limit=None, status="ok")["input"])) == [*range(20), 100]


def test_eight_processes_create_and_fill_one_database_at_once(either_database, start):
    _, warnings = finish(
        start("""
        import steplens.tracing.capture.handler
        for worker in range(8):
            if os.fork() == 0:
                for n in range(25): ask(worker * 25 + n)
                os._exit(0)
        for worker in range(8): os.wait()
    """)
    )
    assert (warnings, sorted(map(int, steplens.connect().runs(limit=None, status="ok")["input"]))) == (
        "",
        list(range(200)),
    )


def test_the_agent_carries_on_while_the_database_is_locked(start, traces, database):
    with closing(sqlite3.connect(database.path, isolation_level=None)) as lock:
        lock.execute("BEGIN IMMEDIATE")
        process = start("[ask(n) for n in range(20)]; print('done', flush=True)")
        assert process.stdout.readline() == "done\n"
        with pytest.raises(subprocess.TimeoutExpired):
            process.wait(30)
    assert (finish(process)[1], len(traces.runs())) == ("", 20)


def test_a_restart_of_postgresql_loses_no_run(postgres, monkeypatch):
    monkeypatch.setenv("STEPLENS_DB", postgres.new_database())
    with steplens.trace():
        model("a").invoke("before")
        steplens.flush()
        postgres.stop()
        try:
            model("b").invoke("during")
            assert not steplens.flush(timeout=0.5)
        finally:
            postgres.start()
        assert [run.status for run in recorded()] == ["running"]
    assert [[step.output for step in run.steps] for run in recorded()] == [["a", "b"]]


@pytest.mark.parametrize(
    "fault",
    [
        "os.environ['STEPLENS_DB'] = __file__ + '/traces.db'",
        "open(os.environ['STEPLENS_DB'], 'w').write('not a database' * 100)",
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))",
    ],
    ids=["unwritable", "corrupt", "full"],
)
def test_an_unusable_disk_gives_one_warning(start, fault):
    out, err = finish(
        start(f"{fault}\nfor n in range(30): ask(os.urandom(20_000).hex()); steplens.flush()\nprint('done')")
    )
    assert out == "done\n" and len(err.splitlines()) == 1 and "not being recorded" in err


def test_the_queue_is_bounded(monkeypatch, traces, database, caplog):
    monkeypatch.setattr(writer, "MOST_QUEUED_CHARACTERS", 50_000)
    with database.write():
        for _ in range(100):
            model("x" * 10_000).invoke("Hi", traced())
    assert 1 <= len(recorded()) < 100 and {run.status for run in recorded()} == {"ok"}
    assert caplog.text.count("are not recorded until") == 1


def test_memory_stays_flat_over_ten_thousand_runs(start):
    out, _ = finish(
        start("""
        import gc
        for total in (1000, 9000):
            for n in range(total): ask(n)
            steplens.flush(); gc.collect()
            print(len(gc.get_objects()))
    """)
    )
    first, last = map(int, out.split())
    assert last - first < 3000


def test_a_deleted_database_is_made_again(database):
    model("a").invoke("first", traced())
    steplens.flush()
    for path in database.path.parent.glob("traces.db*"):
        if path.is_file():
            path.unlink()
    model("b").invoke("second", traced())
    assert [run.input for run in recorded()] == ["second"]


def test_instrument_reaches_every_thread_and_doubles_nothing(start):
    finish(
        start("""
        from concurrent.futures import ThreadPoolExecutor
        steplens.instrument(); steplens.instrument(project="p")
        ThreadPoolExecutor().submit(FakeListChatModel(responses=["a"]).invoke, "bare").result()
        ask("with a handler")
    """)
    )
    assert [(run.input, run.project, len(run.steps)) for run in recorded()] == [
        ("bare", "p", 1),
        ("with a handler", "default", 1),
    ]


def test_exec_passes_everything_through_and_traces_spawned_workers():
    Path("data.py").write_text("WORD = 'mine'")
    Path("script.py").write_text(
        textwrap.dedent("""
        import multiprocessing, sys
        from data import WORD
        from langchain_core.language_models import FakeListChatModel
        def ask(text): FakeListChatModel(responses=["a"]).invoke(text)
        if __name__ == "__main__":
            ask(input())
            with multiprocessing.get_context("spawn").Pool(1) as pool: pool.map(ask, ["worker"])
            print(WORD, sys.argv); print("oops", file=sys.stderr); sys.exit(7)
    """)
    )
    done = steplens_command("exec", "script.py", "--json", "--help", "--", "x y", stdin="typed\n")
    assert (done.returncode, done.stdout, done.stderr) == (
        7,
        "mine ['script.py', '--json', '--help', '--', 'x y']\n",
        "oops\n",
    )
    assert [run.input for run in recorded()] == ["typed", "worker"]


def test_recording_loads_none_of_the_dashboards_libraries(start):
    out, _ = finish(start("ask(); steplens.flush(); print(*sys.modules)"))
    assert not {"streamlit", "pandas", "plotly", "openai", "genai_prices", "langgraph", "alembic", "numpy"} & set(
        out.split()
    )


def test_langchain_0_3_records_without_the_dashboards_libraries(tmp_path):
    python = tmp_path / "old/bin/python"
    subprocess.run([older_python(), "-m", "venv", "--without-pip", "old"], check=True)
    install = [sys.executable, "-m", "pip", "--python", python, "install", "-q", "--no-compile"]
    subprocess.run([*install, "langchain==0.3.*", "-r", ROOT / "requirements-recording.txt"], check=True)
    subprocess.run([*install, "--no-deps", "--ignore-requires-python", built_wheel()], check=True)
    Path("old.py").write_text(
        textwrap.dedent("""
        import langchain_core, steplens
        from langchain.agents import Tool, initialize_agent
        from langchain_core.language_models import FakeListChatModel
        assert langchain_core.__version__.startswith("0.3")
        def agent():
            replies = ["Hm.", "Look.\\nAction: search\\nAction Input: x", "Final Answer: Paris"]
            return initialize_agent([Tool("search", str.upper, "Finds.")], FakeListChatModel(responses=replies), handle_parsing_errors=True)
        agent().invoke("Capital?", {"callbacks": [steplens.TraceHandler()]})
        steplens.instrument()
        agent().invoke("Capital?")
    """)
    )
    subprocess.run([python, "old.py"], check=True)
    assert [(run.output, run.verdict, run.steps[2].output) for run in recorded()] == [("Paris", "recovered", "X")] * 2
