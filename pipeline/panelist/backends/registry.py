"""From a study's model to its backend."""

from pathlib import Path

from panelist.backends.base import Backend
from panelist.backends.openai_chat import OpenAIChat
from panelist.design.model import Model


def open_backend(model: Model, key: str | None, folder: Path) -> Backend:
    """`folder` is the study's, against which an embedded model's folder is found."""
    if model.backend == "embedded":
        # A run on an endpoint should not pay for loading a model runtime.
        from panelist.backends.embedded.backend import EmbeddedBackend

        local = folder / Path(model.name).expanduser()
        return EmbeddedBackend(
            model.model_copy(update={"name": str(local)}) if local.is_dir() else model
        )
    return OpenAIChat(model, key)
