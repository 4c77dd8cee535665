"""Writes a Hugging Face model as each engine's users get it. What exists already is kept."""

import contextlib
import io
import logging
import runpy
import sys
from collections.abc import Sequence
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
from numpy.typing import NDArray

from benchmarks import Failure
from benchmarks.processes import isolated, run


def _run_builder(arguments: list[str]) -> None:
    logging.disable(logging.WARNING)
    sys.argv = ["builder", *arguments]
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            runpy.run_module("onnxruntime_genai.models.builder", run_name="__main__")
    except Exception as error:
        raise Failure(f"onnxruntime-genai's builder failed: {error!r}") from None


def genai_model(source: Path, folder: Path, precision: str, options: Sequence[str] = ()) -> Path:
    """What onnxruntime-genai's builder makes of the checkpoint in `source`."""
    if not (folder / "genai_config.json").exists():
        places = ["-i", str(source), "-o", str(folder), "-c", str(folder / "cache")]
        form = ["-p", precision, "-e", "cpu", "--extra_options", "hf_token=false", *options]
        isolated(_run_builder, places + form)
    return folder / "model.onnx"


def gguf_model(source: Path, folder: Path, llama_cpp: Path, kind: str) -> Path:
    """What llama.cpp's own converter and quantizer make of it."""
    halves, quantized = folder / "f16.gguf", folder / f"{kind}.gguf"
    if not halves.exists():
        converter = llama_cpp / "convert_hf_to_gguf.py"
        run([sys.executable, converter, source, "--outtype", "f16", "--outfile", halves])
    if not quantized.exists():
        run([llama_cpp / "build/bin/llama-quantize", halves, quantized, kind])
    return quantized


def reference_tokens(source: Path) -> NDArray[np.int64]:
    """Some thousands of tokens of Python's language reference."""
    from tokenizers import Tokenizer

    words = " ".join(topics[name] for name in ("execmodel", "objects", "types")).split()
    tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
    return np.array(tokenizer.encode(" ".join(words)).ids, np.int64)
