"""An open language model that runs inside Panelist, on the CPU, without torch."""

import os

# onnxruntime and the hub's client report usage by default, and read these when imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
