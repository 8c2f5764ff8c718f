"""From a study's model to its backend."""

from collections.abc import Sequence
from pathlib import Path

from panelist.design.model import Model
from panelist.llm.base import Backend, CachingBackend
from panelist.llm.batching import BatchClient
from panelist.llm.hosted.anthropic import AnthropicMessages
from panelist.llm.hosted.openai_chat import OpenAIChat
from panelist.llm.hosted.servers import Servers


def open_backend(model: Model, keys: Sequence[str | None], folder: Path) -> Backend:
    """`keys` has one for each server. An embedded model's folder is found against `folder`."""
    if model.backend == "embedded":
        # A run on an endpoint should not pay for loading a model runtime.
        from panelist.llm.embedded.backend import EmbeddedBackend

        local = folder / Path(model.name).expanduser()
        return EmbeddedBackend(
            model.model_copy(update={"name": str(local)}) if local.is_dir() else model
        )
    kind = AnthropicMessages if model.backend == "anthropic" else OpenAIChat
    each: list[CachingBackend] = [
        kind(one, key) for one, key in zip(model.servers, keys, strict=True)
    ]
    return each[0] if len(each) == 1 else Servers(each)


def open_batches(model: Model, key: str | None) -> BatchClient:
    # The SDK takes a second to import, which only a run with batches should pay.
    if model.backend == "anthropic":
        from panelist.llm.hosted.anthropic_batches import AnthropicBatches

        return AnthropicBatches(AnthropicMessages(model, key))
    from panelist.llm.hosted.openai_batches import OpenAIBatches

    return OpenAIBatches(OpenAIChat(model, key))
