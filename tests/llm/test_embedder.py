import os
import socket
from pathlib import Path

import httpx2
import numpy as np
import pytest
from huggingface_hub import try_to_load_from_cache

from panelist.errors import InputError, PanelistError
from panelist.llm.embedder import DEFAULT_EMBEDDER, MAX_TOKENS, Embedder
from tests.itemlab.encoder import ENCODER

TEXTS = ["The weather is lovely today.", "It's so sunny outside!", "He drove to the stadium."]


def test_matches_the_similarities_in_the_sentence_transformers_quickstart():
    vectors = ENCODER.embed(TEXTS)
    expected = [[1, 0.6660, 0.1046], [0.6660, 1, 0.1411], [0.1046, 0.1411, 1]]
    np.testing.assert_allclose(vectors @ vectors.T, expected, atol=1e-4)


def test_a_vector_does_not_depend_on_its_company():
    texts = [*TEXTS, "", TEXTS[0], "Ich bin müde 😴", *(f"Item {n}." for n in range(250))]
    together = ENCODER.embed(texts)
    for row in (0, 1, 3, 4, 5, 255):
        np.testing.assert_allclose(together[row], ENCODER.embed([texts[row]])[0], atol=1e-5)
    assert ENCODER.embed([]).shape == (0, 384)


def test_a_long_text_is_cut_and_its_length_can_be_known():
    long = "calm " * 300
    assert len(ENCODER.tokens([long])[0]) == 302 > MAX_TOKENS
    np.testing.assert_allclose(*ENCODER.embed([long, long + "angry"]), atol=1e-6)


def test_a_cached_model_needs_no_network(monkeypatch):
    expected, calls = ENCODER.embed(TEXTS), []

    def refuse(*arguments, **_):
        calls.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "send", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    np.testing.assert_allclose(Embedder().embed(TEXTS), expected, atol=1e-6)
    assert calls == []
    assert os.environ["ORT_DISABLE_TELEMETRY"] == os.environ["HF_HUB_DISABLE_TELEMETRY"] == "1"


def test_a_folder_serves_as_the_model():
    expected = ENCODER.embed(TEXTS)
    folder = Path(try_to_load_from_cache(DEFAULT_EMBEDDER, "tokenizer.json")).parent
    np.testing.assert_allclose(Embedder(folder).embed(TEXTS), expected, atol=1e-6)


def test_a_download_that_breaks_off_is_named(monkeypatch):
    def break_off(*_, **__):
        raise httpx2.RemoteProtocolError("peer closed connection")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", break_off)
    with pytest.raises(PanelistError, match="could not be downloaded"):
        Embedder("owner/model").embed(TEXTS)


def test_a_bad_model_is_named(tmp_path):
    with pytest.raises(InputError, match="neither a folder nor"):
        Embedder(tmp_path / "absent").embed(TEXTS)
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        Embedder(tmp_path).embed(TEXTS)
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(InputError, match="is not a tokenizer"):
        Embedder(tmp_path).embed(TEXTS)
