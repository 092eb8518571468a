"""How many calls an endpoint gets at once, and what happens when it asks for fewer."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager, suppress
from functools import cache

import httpx

from ..agent_core.models import endpoint_of
from ..agent_core.setup import DEFAULT_TIMEOUT, Setup
from ..agent_core.threads import Background
from ..tracing.endpoints import OPENAI_URL

DEFAULT_CONCURRENCY = 8
FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0
_POLL_SECONDS = 0.1


def ollama_behind(setup: Setup) -> str | None:
    """The address of the Ollama server that runs the model, also if it is reached through OpenAI's API."""
    if setup.provider not in ("openai", "ollama"):
        return None
    endpoint = endpoint_of(setup).rstrip("/")
    if setup.provider == "ollama":
        return endpoint
    root = endpoint.removesuffix("/v1")
    return root if endpoint != OPENAI_URL and _answers_as_ollama(root) else None


@cache
def _answers_as_ollama(root: str) -> bool:
    with httpx.Client(timeout=2) as client:
        for path, field in (("/api/version", "version"), ("/api/tags", "models")):
            with suppress(httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError):
                if field in client.get(root + path).raise_for_status().json():
                    return True
    return False


def concurrency_for(setup: Setup, chosen: int | None) -> int:
    """Ollama queues what it cannot start, and the wait would count as the model's time. An unknown model may be there."""
    is_unknown = bool(setup.agent and not setup.model)
    return chosen or (1 if is_unknown or ollama_behind(setup) else DEFAULT_CONCURRENCY)


def load_model(setup: Setup, stop: threading.Event) -> None:
    """So that no trial pays for the cold start. Ollama loads a model when it is asked to generate from no prompt."""
    if root := ollama_behind(setup):
        has_context = setup.num_ctx and setup.provider == "ollama"
        body = {"model": setup.model_name, "options": {"num_ctx": setup.num_ctx} if has_context else {}}
        # If this fails, so does the first trial, which says why.
        loading = Background(lambda: httpx.post(f"{root}/api/generate", json=body, timeout=DEFAULT_TIMEOUT))
        while not (loading.wait(_POLL_SECONDS) or stop.is_set()):
            pass


class Pace:
    """On a 429, everyone pauses and half as many calls go at once. Each answer then wins a little back."""

    def __init__(self, most: int, stop: threading.Event) -> None:
        self.most, self.stop = most, stop
        self._allowed, self._busy = float(most), 0
        self._pause, self._paused_until = FIRST_PAUSE_SECONDS, 0.0
        self._changed = threading.Condition()

    @contextmanager
    def slot(self) -> Iterator[None]:
        with self._changed:
            while not self.stop.is_set() and (
                self._busy >= int(self._allowed) or time.monotonic() < self._paused_until
            ):
                self._changed.wait(_POLL_SECONDS)
            self._busy += 1
        try:
            yield
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify()

    def slow_down(self) -> None:
        with self._changed:
            if time.monotonic() >= self._paused_until:  # Calls that were refused together count once.
                self._allowed = max(self._allowed / 2, 1.0)
                self._paused_until = time.monotonic() + self._pause
                self._pause = min(self._pause * 2, _LONGEST_PAUSE_SECONDS)

    def speed_up(self) -> None:
        with self._changed:
            self._allowed, self._pause = min(self._allowed + 1 / self._allowed, self.most), FIRST_PAUSE_SECONDS

    def each[T, R](self, work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
        """Results as they come. There are spare threads, so that scoring and storing keep no slot waiting."""
        pool = ThreadPoolExecutor(self.most + self.most // 2)
        try:
            for done in as_completed([pool.submit(work, item) for item in items]):
                yield done.result()
        except BaseException:
            self.stop.set()
            raise
        finally:
            pool.shutdown(cancel_futures=True)
