"""A local model's files: fetched from the hub once, and opened. The embedder uses these too."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import httpx2
import huggingface_hub as hub
import onnxruntime
from huggingface_hub.errors import HFValidationError, XetDownloadError
from huggingface_hub.utils.tqdm import disable_progress_bars
from tokenizers import Tokenizer

from panelist.errors import InputError, PanelistError


def hub_file(name: str, file: str, revision: str | None = None) -> Path:
    """A file in its commit's folder. A model stays at the commit that this machine first saw."""
    with _downloading(name):
        cached = hub.try_to_load_from_cache(name, file, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(str(hub.hf_hub_download(name, file, revision=revision)))


def download(name: str, commit: str, patterns: list[str]) -> None:
    with _downloading(name):
        hub.snapshot_download(name, revision=commit, allow_patterns=patterns)


@contextmanager
def _downloading(name: str) -> Iterator[None]:
    try:
        with nullcontext() if sys.stderr.isatty() else disable_progress_bars():
            yield
    except HFValidationError:
        raise InputError(
            f"'{name}' is neither a folder nor a Hugging Face name, which has the form OWNER/MODEL."
        ) from None
    except (OSError, httpx2.HTTPError, XetDownloadError) as error:
        raise PanelistError(
            f"'{name}' is not a folder, and could not be downloaded.",
            f"Check the name and the connection; a gated model needs HF_TOKEN. The cause: {error}",
        ) from None


def open_tokenizer(path: Path) -> Any:
    try:
        return Tokenizer.from_file(str(path)).compile()
    except Exception as error:  # The library has no error class of its own.
        raise InputError(f"{path} is not a tokenizer: {error}", place=path) from None


def open_session(path: Path, threads: int) -> Any:
    """With `threads` 0, onnxruntime takes every core."""
    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    # Idle threads that spin slow everything else on a busy machine.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no base class.
        raise InputError(f"{path} cannot be loaded as an ONNX model: {error}", place=path) from None
