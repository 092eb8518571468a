"""A loopback server that speaks OpenAI's and Ollama's chat APIs, as Ollama 0.24 does on the wire."""

import json
import threading
import time
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)  # (tool, arguments)
    status: int = 200  # Anything else makes `text` the error.
    finish: str = "stop"
    seconds: float = 0
    tokens: tuple = (100, 10)
    load_ms: float = 50


def ask_for(tool, **arguments):
    return Say(calls=[(tool, arguments)])


class ModelServer(ThreadingHTTPServer):
    """Plays `script` in order, or calls it with each request's body if it is a function."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = []
        self.requests = []
        self.headers_seen = []
        self.arrivals = []
        self.is_ollama = True  # Whether it answers Ollama's other routes.
        self.capabilities = ["completion", "tools"]
        self.call_numbers = count()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients that are stopped hang up."""

    def flags(self, provider):
        return ["--model", f"{provider}:tiny", "--base-url", self.setup(provider)["base_url"]]

    def setup(self, provider):
        return {"model": f"{provider}:tiny", "base_url": self.url + ("/v1" if provider == "openai" else "")}


class _Handler(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def log_message(self, *args):
        pass

    def _send(self, body, status=200, kind="application/json"):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        known = {"/api/tags": {"models": [{"name": "tiny", "model": "tiny"}]}, "/api/version": {"version": "0.24.0"}}
        self._send(known[self.path]) if self.server.is_ollama and self.path in known else self._send({}, 404)

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show" and server.is_ollama:
            return self._send({"capabilities": server.capabilities, "parameters": "num_ctx 4096"})
        if not self.path.endswith(("/api/chat", "/chat/completions")):
            return self._send({}, 404)
        server.arrivals.append(time.time())
        server.requests.append(body)
        server.headers_seen.append({name.lower(): value for name, value in self.headers.items()})
        say = server.script(body) if callable(server.script) else server.script.pop(0)
        say = Say(say) if isinstance(say, str) else say
        time.sleep(say.seconds)
        is_native = self.path.endswith("/api/chat")
        if say.status != 200:
            return self._send({"error": say.text if is_native else {"message": say.text}}, say.status)
        calls = [(f"call_{next(server.call_numbers)}", *call) for call in say.calls]
        (self._ollama if is_native else self._openai)(body, say, calls)

    def _ollama(self, body, say, calls):
        message = {"role": "assistant", "content": say.text}
        if calls:
            message["tool_calls"] = [
                {"id": id_, "function": {"name": name, "arguments": args}} for id_, name, args in calls
            ]
        first = {"model": body["model"], "created_at": "2027-01-04T18:24:10Z", "message": message, "done": False}
        last = first | {"done": True, "done_reason": say.finish, "load_duration": int(say.load_ms * 1e6)}
        last |= {"prompt_eval_count": say.tokens[0], "prompt_eval_duration": 2_000_000}
        last |= {"eval_count": say.tokens[1], "eval_duration": 3_000_000, "total_duration": 55_000_000}
        if not body.get("stream", True):
            return self._send(last)
        last["message"] = {"role": "assistant", "content": ""}
        self._send(f"{json.dumps(first)}\n{json.dumps(last)}\n", kind="application/x-ndjson")

    def _openai(self, body, say, calls):
        message = {"role": "assistant", "content": say.text}
        if calls:
            message["tool_calls"] = [
                {"id": id_, "index": n, "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
                for n, (id_, name, args) in enumerate(calls)
            ]
        finish = "tool_calls" if calls and say.finish == "stop" else say.finish
        usage = {"prompt_tokens": say.tokens[0], "completion_tokens": say.tokens[1], "total_tokens": sum(say.tokens)}
        head = {"id": "chatcmpl-1", "object": "chat.completion", "created": 1799087060, "model": body["model"]}
        if not body.get("stream"):
            return self._send(
                head | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}
            )
        chunks = [
            {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": finish}]},
            *([{"choices": [], "usage": usage}] if body.get("stream_options") else []),
        ]
        events = [json.dumps(head | {"object": "chat.completion.chunk"} | chunk) for chunk in chunks]
        self._send("".join(f"data: {event}\n\n" for event in [*events, "[DONE]"]), kind="text/event-stream")
