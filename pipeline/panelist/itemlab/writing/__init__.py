"""Items that a model writes or adapts."""
