"""Long-term memory: each answered turn is kept, and later ones search those of their project."""

import re
from contextlib import suppress
from typing import Any

from langchain_core.documents import Document
from langchain_core.embeddings import Embeddings
from langchain_core.retrievers import BaseRetriever

from ..tracing.endpoints import OPENAI_URL
from ..tracing.errors import SteplensError
from ..tracing.units import shorten
from .conversations import memory_namespace
from .current import CurrentRun
from .loops import Turns
from .memory_store import MemoryStore
from .models import api_key_for, endpoint_of
from .ollama import installed_models
from .react_prompt import render_turns
from .setup import Setup

_RECALLED = 3
_LONGEST_TEXT = 1000
_TIMEOUT_SECONDS = 60
_OPENAI_DEFAULT = "openai:text-embedding-3-small"
_EMBEDDING_NAME = re.compile(r"embed|bge|minilm")


class _Recall(BaseRetriever):
    store: MemoryStore
    namespace: tuple[str, ...]
    known: set[str]

    def _get_relevant_documents(self, query: str, **kwargs: Any) -> list[Document]:
        found = self.store.search(self.namespace, query=query, limit=_RECALLED + len(self.known))
        new = {item.value["text"]: item.key for item in found if item.value["text"] not in self.known}
        return [Document(text, metadata={"run": run}) for text, run in new.items()][:_RECALLED]


def remember(run: CurrentRun, task: str, answer: str) -> None:
    recorded = run.block.recording.run
    value = {"text": _text_of(task, answer), "conversation": recorded.conversation}
    MemoryStore(run.database).put(memory_namespace(recorded.project), recorded.id, value)


def recall(run: CurrentRun, setup: Setup, task: str, kept: Turns) -> tuple[list[str], str]:
    """What bears on the task, apart from the turns that are kept anyway; and how it was searched for."""

    def search(embeddings: tuple[str, Embeddings] | None) -> list[str]:
        retriever = _Recall(
            name="long_term_memory",
            store=MemoryStore(run.database, embeddings),
            namespace=memory_namespace(run.block.recording.run.project),
            known={_text_of(*turn) for turn in kept},
        )
        return [found.page_content for found in retriever.invoke(shorten(task, _LONGEST_TEXT))]

    name = setup.embeddings or _usual_embeddings(setup)
    if name == "keywords":
        return search(None), "keywords, with no embeddings"
    try:
        return search((name, _embeddings(setup, name, run.typed_key))), f"meaning ({name})"
    except Exception as error:  # Each client has errors of its own. The failed search stays in the trace.
        run.limits.check()
        return search(None), f"keywords, because {name} failed ({shorten(str(error), 120)})"


def _text_of(task: str, answer: str) -> str:
    return render_turns([(shorten(task, _LONGEST_TEXT), shorten(answer, _LONGEST_TEXT))])


def _usual_embeddings(setup: Setup) -> str:
    """Unasked, texts go only to the server that the conversation already goes to."""
    if setup.provider == "openai" and endpoint_of(setup).rstrip("/") == OPENAI_URL:
        return _OPENAI_DEFAULT
    if setup.provider == "ollama":
        with suppress(SteplensError):
            installed = filter(_EMBEDDING_NAME.search, installed_models(endpoint_of(setup)))
            return next((f"ollama:{name}" for name in installed), "keywords")
    return "keywords"


def _embeddings(setup: Setup, name: str, typed_key: str | None) -> Embeddings:
    own = setup.changed({"model": name})  # With another provider, the address and the key are left behind.
    key = api_key_for(own, typed_key if own.provider == setup.provider else None) or "not-needed"
    if own.provider == "ollama":
        from langchain_ollama import OllamaEmbeddings

        client = {"timeout": _TIMEOUT_SECONDS, "headers": {"authorization": f"Bearer {key}"}}
        return OllamaEmbeddings(model=own.model_name, base_url=endpoint_of(own), client_kwargs=client)
    from langchain_openai import OpenAIEmbeddings

    options: dict[str, Any] = {"api_key": key, "base_url": endpoint_of(own), "timeout": _TIMEOUT_SECONDS}
    # The length check would download a tokenizer, and send token ids that only OpenAI can read.
    return OpenAIEmbeddings(model=own.model_name, check_embedding_ctx_length=False, **options)
