"""One loaded model for all the item tests."""

from panelist.llm.embedder import Embedder

ENCODER = Embedder()
