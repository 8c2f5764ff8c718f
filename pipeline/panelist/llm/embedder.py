"""Sentences to unit vectors on this machine, with a mean-pooled sentence encoder in ONNX form."""

from collections.abc import Sequence
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from panelist.errors import InputError

DEFAULT_EMBEDDER = "Xenova/all-MiniLM-L6-v2"
# What sentence-transformers reads of a text with this model.
MAX_TOKENS = 256
_BATCH_TOKENS = 1024


class Embedder:
    """`name` is a Hugging Face repository or a folder with `tokenizer.json` and `onnx/model.onnx`.

    The model loads on first use. Once its files are cached, nothing touches the network.
    """

    def __init__(self, name: str | Path = DEFAULT_EMBEDDER) -> None:
        self.name = str(name)

    def embed(self, texts: Sequence[str]) -> NDArray[np.float32]:
        """One unit vector a text, so that a dot product is a cosine similarity.

        Equals `SentenceTransformer(name).encode(texts, normalize_embeddings=True)`. Only a
        text's first `MAX_TOKENS` tokens count: `tokens` tells which texts are longer.
        """
        from tokenizers import Truncation

        distinct = {text: row for row, text in enumerate(dict.fromkeys(texts))}
        encodings = self._tokenizer.encode_batch(
            list(distinct) or [""], padding=None, truncation=Truncation(MAX_TOKENS)
        )
        ids = [encoding.ids for encoding in encodings]
        # Texts of one length share a batch, so no time goes on padding.
        order = sorted(range(len(ids)), key=lambda row: len(ids[row]))
        parts = []
        for length, group in groupby(order, key=lambda row: len(ids[row])):
            block = np.array([ids[row] for row in group], dtype=np.int64)
            step = _BATCH_TOKENS // length
            parts += [self._pool(block[at : at + step]) for at in range(0, len(block), step)]
        vectors = np.concatenate(parts)[np.argsort(order)]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors[[distinct[text] for text in texts]]

    def tokens(self, texts: Sequence[str]) -> list[list[str]]:
        """Each text's word pieces, uncut. `[UNK]` stands for what the model cannot read."""
        encodings = self._tokenizer.encode_batch(list(texts), padding=None, truncation=None)
        return [[self._tokenizer.id_to_token(token) for token in each.ids] for each in encodings]

    def _pool(self, ids: NDArray[np.int64]) -> NDArray[np.float32]:
        offered = {
            "input_ids": ids,
            "attention_mask": np.ones_like(ids),
            "token_type_ids": np.zeros_like(ids),
        }
        feed = {wanted.name: offered[wanted.name] for wanted in self._session.get_inputs()}
        return self._session.run(None, feed)[0].mean(axis=1)

    # The libraries are slow to import, so only a model in use pays for them.
    @cached_property
    def _tokenizer(self) -> Any:
        from panelist.llm.embedded.files import open_tokenizer

        return open_tokenizer(self._file("tokenizer.json"))

    @cached_property
    def _session(self) -> Any:
        from panelist.llm.embedded.files import open_session

        return open_session(self._file("onnx/model.onnx"), threads=0)

    def _file(self, name: str) -> Path:
        from panelist.llm.embedded.files import hub_file

        folder = Path(self.name).expanduser()
        if not folder.is_dir():
            return hub_file(self.name, name)
        for path in (folder / name, folder / Path(name).name):
            if path.is_file():
                return path
        raise InputError(
            f"{folder} has no {name}. An embedder's folder holds tokenizer.json and "
            "onnx/model.onnx.",
            place=folder,
        )
