"""One loaded model for all the item tests."""

from panelist.backends.embedder import Embedder

ENCODER = Embedder()
