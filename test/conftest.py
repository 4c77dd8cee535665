"""Settings for every pytest run."""

import os

# ONNX Runtime reports its use unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
