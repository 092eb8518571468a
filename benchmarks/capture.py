"""What recording adds to a run, commit included, beside LangSmith's tracer, which only sends to a loopback sink.

Usage: python benchmarks/capture.py

The contenders take turns in one process, so that drift in the machine's speed hits them alike.
"""

import asyncio
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from common import prose
from langchain.agents import create_agent
from langchain_core.tools import tool
from langchain_core.tracers import LangChainTracer
from langsmith import Client
from support import scripted
from support.commands import wait_for

import steplens
from steplens.tracing.store.database import open_database
from steplens.tracing.store.housekeeping import size_in_bytes

SYSTEM = prose(2048)
ROUNDS = {5: (21, 10), 50: (15, 1), 500: (3, 1)}  # By tool calls: rounds, and runs in each.


@tool
def lookup(query: str) -> str:
    """Look something up."""
    return prose(1024)


def runner(path, calls):
    """A function of the callbacks. The agent is built once."""
    model, question = scripted.model(), {"messages": [("user", "What is it?")]}
    script = [*(scripted.call("lookup", query=f"item {n}") for n in range(calls)), "It is done."]
    agent = create_agent(model, [lookup], system_prompt=SYSTEM)
    if path == "react":
        script = [*(scripted.act("lookup", f"item {n}") for n in range(calls)), scripted.FINAL]
        agent = scripted.executor(model, [lookup], SYSTEM + scripted.REACT, max_iterations=None)
        question = {"input": "What is it?"}

    def run(callbacks):
        model.script, config = list(script), {"callbacks": callbacks, "recursion_limit": 5000}
        if path == "async":
            asyncio.run(agent.ainvoke(question, config))
        elif path == "stream":
            list(agent.stream(question, config, stream_mode="messages"))
        else:
            agent.invoke(question, config)

    return run


def measure(path, calls, client):
    run, (rounds, runs) = runner(path, calls), ROUNDS[calls]
    contenders = {"untraced": (list, lambda: None), "ours": (lambda: [steplens.TraceHandler()], steplens.flush)}
    if calls < 500:  # LangSmith's cost grows with the square of the length.
        contenders["theirs"] = (lambda: [LangChainTracer(client=client, project_name="bench")], client.flush)

    def cpu_ms(callbacks, flush):
        start = time.process_time()
        for _ in range(runs):
            run(callbacks())
        flush()
        return (time.process_time() - start) / runs * 1e3

    for each in contenders.values():
        cpu_ms(*each)
    before, taken = size_in_bytes(open_database()), []
    for _ in range(rounds):
        run([])  # The first run after LangSmith's flush is slow.
        taken.append({name: cpu_ms(*each) for name, each in contenders.items()})
    assert steplens.connect().run("last").tool_calls == calls
    added = {name: statistics.median(each[name] - each["untraced"] for each in taken) for name in contenders}
    kb = (size_in_bytes(open_database()) - before) / rounds / runs / 1e3
    versus = f"+{added['theirs']:.0f} ms, {added['theirs'] / added['ours']:.1f} times ours" if "theirs" in added else ""
    alone = statistics.median(each["untraced"] for each in taken)
    print(
        f"{path:<7}{calls:>4} calls, {alone:>6.0f} ms alone: +{added['ours']:.1f} ms, {kb:.0f} KB   {versus}",
        flush=True,
    )


def import_ms(statement):
    code = f"import time, langchain.agents; t = time.perf_counter(); {statement}; print(time.perf_counter() - t)"
    return statistics.median(float(subprocess.check_output([sys.executable, "-c", code])) * 1e3 for _ in range(5))


def visible_after_ms():
    """From the start of a run until another connection sees it."""
    traces, start = steplens.connect(), time.perf_counter()
    with steplens.trace() as block:
        wait_for(lambda: block.id in set(traces.runs(limit=1)["id"]))
        return (time.perf_counter() - start) * 1e3


class Sink(BaseHTTPRequestHandler):
    """Answers /info as a current LangSmith server does, so that the client takes its compressed fast path."""

    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self):
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers.get("Transfer-Encoding") and len(self.rfile.read(int(self.rfile.readline(), 16) + 2)) > 2:
            pass
        batches = {"use_multipart_endpoint": True, "size_limit": 100, "size_limit_bytes": 20 * 2**20}
        batches |= {"scale_up_qsize_trigger": 1000, "scale_up_nthreads_limit": 16, "scale_down_nempty_trigger": 4}
        info = {"version": "0.13.0", "instance_flags": {"zstd_compression_enabled": True}}
        body = json.dumps(info | {"batch_ingest_config": batches}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *args):
        pass


def main():
    with (
        subprocess.Popen([sys.executable, __file__, "sink"], stdout=subprocess.PIPE) as sink,
        tempfile.TemporaryDirectory() as folder,
    ):
        os.environ["STEPLENS_DB"] = f"{folder}/traces.db"
        try:
            client = Client(api_url=f"http://127.0.0.1:{int(sink.stdout.readline())}", api_key="unused")
            for calls in ROUNDS:
                for path in ("sync", "async", "stream", "react") if calls < 500 else ("sync", "react"):
                    measure(path, calls, client)
        finally:
            sink.kill()
        print(f"Visible after {max([visible_after_ms() for _ in range(21)][1:]):.0f} ms at most")
        for statement in ("import steplens", "import steplens; steplens.TraceHandler()"):
            print(f"{statement}: {import_ms(statement):.0f} ms")


if sys.argv[1:] == ["sink"]:  # A process of its own, so that its CPU does not count.
    server = ThreadingHTTPServer(("127.0.0.1", 0), Sink)
    print(server.server_port, flush=True)
    server.serve_forever()
else:
    main()
