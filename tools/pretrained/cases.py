"""The list of cases, and how a prepared one is stored."""

import json
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

FORMAT = 1
EXPORTERS = ("torchscript", "dynamo")
EXPORTED = ("resnet18", "distilgpt2", "whisper_encoder", "whisper_decoder", "detr")
READY_MADE = ("minilm", "random_forest", "piper", "piper_packed", "silero_vad")
NAMES = (*READY_MADE, *(f"{model}-{exporter}" for model in EXPORTED for exporter in EXPORTERS))


@dataclass(frozen=True)
class Case:
    """A folder with a model, and the inputs of successive runs."""

    folder: Path

    @property
    def model(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def compiled_model(self) -> Path:
        """If this file exists, it is compiled, and `model`'s weights are packed for its code."""
        return self.folder / "compiled.onnx"

    @property
    def _manifest(self) -> Path:
        return self.folder / "case.json"

    def is_prepared(self) -> bool:
        return self._manifest.exists() and self._read()["format"] == FORMAT

    def prepare(self) -> str | None:
        """Downloads or exports the model if need be. Returns why that failed, if it did."""
        if self.is_prepared():
            return None
        command = [sys.executable, "-m", "pretrained.prepare", str(self.folder)]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        failure = f"could not be downloaded or exported:\n{done.stderr[-2000:]}"
        return failure if done.returncode != 0 else None

    def _read(self) -> Any:
        return json.loads(self._manifest.read_text())

    def save(self, feeds: Sequence[Feed], carried: Mapping[str, str] | None = None) -> None:
        """`carried` maps an input that a feed may leave out to the previous run's output."""
        for index, feed in enumerate(feeds):
            np.savez(self.folder / f"feed_{index}.npz", allow_pickle=False, **feed)
        manifest = {"format": FORMAT, "feeds": len(feeds), "carried": carried or {}}
        self._manifest.write_text(json.dumps(manifest))

    def feeds(self) -> list[Feed]:
        return [dict(np.load(self.folder / f"feed_{i}.npz")) for i in range(self._read()["feeds"])]

    def carried(self) -> dict[str, str]:
        return dict(self._read()["carried"])
