"""Run a converted decoder: token ids in, next-token logits out."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.typing import NDArray

from panelist.errors import InputError
from panelist.llm.embedded.architecture import Architecture
from panelist.llm.embedded.files import open_session

Tokens = tuple[int, ...]
Logits = NDArray[np.float32]
Memory = NDArray[np.float32]
"""Keys and values, as (layer × 2, row, key head, token, head size)."""
Writer = Callable[[Logits], int | None]
"""Given the logits, chooses the next token of one text, or None to end it."""

_ROOM = 32


class Decoder:
    """Safe to call from several threads. Each call keeps to one core."""

    def __init__(self, folder: Path, shape: Architecture) -> None:
        self.shape = shape
        try:
            # Splitting a product among threads would tie its rounding to the batch and the machine.
            self._session = open_session(folder / "model.onnx", threads=1)
            self._embedding = np.load(folder / "embedding.npy", mmap_mode="r")
        except (InputError, OSError, ValueError, EOFError) as error:
            raise InputError(
                f"{error}. If memory ran out, set `precision: int8`; otherwise delete {folder} "
                "to convert the model again."
            ) from None
        self._stores = [f"{part}{n}" for n in range(shape.layers) for part in ("key", "value")]
        self._run = onnxruntime.RunOptions()
        self.nothing = self._blank(1, 0)
        self.token_bytes = self._blank(1, 1).nbytes

    def interrupt(self) -> None:
        """Make every call, running or yet to come, raise."""
        self._run.terminate = True

    def read(self, tokens: Tokens, shared: Memory, own: Memory) -> tuple[Memory, Logits]:
        """Read `tokens` after `shared` and `own`: their memory, and the logits of what follows."""
        logits, new = self._forward(np.array([tokens]), shared, own, np.array([own.shape[3]]))
        return new, logits[0]

    def write(
        self, shared: Memory, starts: Sequence[tuple[Memory, Logits]], writers: Sequence[Writer]
    ) -> None:
        """Continue each start, all in one batch, until its writer ends it."""
        lengths = np.array([own.shape[3] for own, _ in starts])
        own = self._blank(len(starts), (lengths.max() // _ROOM + 2) * _ROOM)
        for row, (memory, _) in enumerate(starts):
            own[:, row, :, : lengths[row]] = memory[:, 0]
        logits = [found for _, found in starts]
        going = list(writers)
        while True:
            tokens = [writer(found) for writer, found in zip(going, logits, strict=True)]
            for row in reversed(range(len(going))):
                if tokens[row] is None:
                    last = len(going) - 1
                    own[:, row], lengths[row] = own[:, last], lengths[last]
                    tokens[row], going[row] = tokens[last], going[last]
                    del tokens[last], going[last]
            if not going:
                return
            own, lengths = own[:, : len(going)], lengths[: len(going)]
            if lengths.max() == own.shape[3]:
                own = np.concatenate([own, self._blank(len(going), _ROOM)], axis=3)
            found, new = self._forward(np.array(tokens)[:, None], shared, own, lengths)
            own[:, np.arange(len(going)), :, lengths] = new[:, :, :, 0].swapaxes(0, 1)
            lengths += 1
            logits = list(found)

    def _blank(self, rows: int, tokens: int) -> Memory:
        shape = self.shape
        return np.zeros((2 * shape.layers, rows, shape.kv_heads, tokens, shape.head_size), "f4")

    def _forward(
        self,
        tokens: NDArray[np.int64],
        shared: Memory,
        own: Memory,
        lengths: NDArray[np.int64],
    ) -> tuple[Logits, Memory]:
        rows, count = tokens.shape
        before, room = shared.shape[3], own.shape[3]
        steps = np.arange(count)
        angles = (before + lengths[:, None] + steps)[..., None] * self.shape.frequencies
        mask = np.zeros((rows, count, before + count + room), np.float32)
        mask[..., before : before + count] = np.where(steps > steps[:, None], -np.inf, 0)
        mask[..., before + count :] = np.where(
            np.arange(room) >= lengths[:, None, None], -np.inf, 0
        )
        feed = {
            "embedded": self._embedding[tokens].astype(np.float32),
            "cos": (np.cos(angles) * self.shape.amplitude).astype(np.float32),
            "sin": (np.sin(angles) * self.shape.amplitude).astype(np.float32),
            "mask": mask[:, None].repeat(self.shape.heads // self.shape.kv_heads, axis=2),
            "widths": np.array([before, count, room], np.int64),
        }
        for index, store in enumerate(self._stores):
            feed[f"shared_{store}"], feed[f"own_{store}"] = shared[index], own[index]
        logits, *new = self._session.run(["logits", *self._stores], feed, self._run)
        return logits, np.stack(new)
