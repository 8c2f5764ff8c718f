"""One model against another: nested models, modification indices, and invariance."""
