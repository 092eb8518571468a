"""Model calls that serve an agent but are not its own turn: a classification, a critique, a summary."""

from langchain_core.language_models import BaseChatModel

from ..tracing.capture.model_calls import split_thinking


def ask_aside(model: BaseChatModel, purpose: str, prompt: str, text: str) -> str:
    """The step shows its purpose, and is not diagnosed as the agent's reply."""
    asking = model.with_config(metadata={"lc_source": purpose})
    return split_thinking(asking.invoke([("system", prompt), ("user", text)]).text)[1].strip()
