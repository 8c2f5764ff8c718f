"""Give questionnaires to LLM personas, keep every reply, and learn how far to trust the answers."""

import lazy_loader

__version__ = "0.1.0"

# The exports stand in __init__.pyi. Each is loaded on first use, so that help starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
