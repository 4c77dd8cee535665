"""Chats with a language model from Hugging Face, which onnxc compiles on first use.

python chat.py HuggingFaceTB/SmolLM2-135M-Instruct
python chat.py HuggingFaceTB/SmolLM2-135M-Instruct "Why is the sky blue?"
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import huggingface_hub
import numpy as np
from jinja2.sandbox import ImmutableSandboxedEnvironment
from numpy.typing import NDArray
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import onnxc

# Where repositories keep their ONNX files, the most wanted first.
ONNX_FILES = ("onnx/model_q4.onnx", "model.onnx", "onnx/model.onnx")
# A prompt is read in pieces of this many tokens, which keeps the workspace small.
PIECE = 256


def download(name: str) -> Path:
    """The model's tokenizer and settings, with one ONNX file or else the checkpoint."""
    if Path(name).is_dir():
        return Path(name)
    files = huggingface_hub.list_repo_files(name)
    weights = next((f"{file}*" for file in ONNX_FILES if file in files), "*.safetensors")
    patterns = ["*.json", "*.jinja", weights]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns))


def find_onnx(source: Path, work: Path) -> Path:
    """Without an ONNX file, onnxruntime-genai's builder writes one in 4 bits."""
    for file in ONNX_FILES:
        if (source / file).exists():
            return source / file
    if not (work / "genai_config.json").exists():
        print(f"Converting to ONNX, in {work}", file=sys.stderr)
        builder = [sys.executable, "-m", "onnxruntime_genai.models.builder", "-e", "cpu"]
        places = ["-i", str(source), "-o", str(work), "-c", str(work / "cache")]
        form = ["-p", "int4", "--extra_options", "prune_lm_head=true", "hf_token=false"]
        done = subprocess.run(builder + places + form, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"The conversion failed. It needs requirements.txt.\n{done.stderr[-2000:]}")
    return work / "model.onnx"


def load_model(source: Path, work: Path, context: int, threads: int | None) -> onnxc.Model:
    model, library = find_onnx(source, work), work / f"model_{context}.so"
    if not library.exists() or library.stat().st_mtime < model.stat().st_mtime:
        print(f"Compiling {model}", file=sys.stderr)
        onnxc.build(model, library, state="auto", context=context, weights="external")
    return onnxc.load(library, threads=threads)


def starting_size(extent: int | onnxc.Dim | None) -> int:
    """A cache starts empty, unless it is a window, which slides less often with spare room."""
    if isinstance(extent, onnxc.Dim):
        return extent.min and extent.min + PIECE
    return extent or 0


class Decoder:
    """A model, and the tokens that its cache holds."""

    def __init__(self, model: onnxc.Model) -> None:
        self.model = model
        self.pasts = [info for info in model.inputs if info.partner is not None]
        self.clear()

    def clear(self) -> None:
        self.tokens: list[int] = []
        self.cache = {}
        for past in self.pasts:
            _, *extents = past.shape or ()
            self.cache[past.name] = np.zeros((1, *map(starting_size, extents)), past.dtype)

    def run(self, tokens: Sequence[int]) -> NDArray[Any]:
        """Appends the tokens to the cache, and returns the logits of the next."""
        start, end = len(self.tokens), len(self.tokens) + len(tokens)
        inputs = {
            "input_ids": np.array([tokens], np.int64),
            "attention_mask": np.ones((1, end), np.int64),
            "position_ids": np.arange(start, end, dtype=np.int64)[None],
            **self.cache,
        }
        outputs = self.model.run([inputs[info.name] for info in self.model.inputs], in_place=True)
        self.cache = {past.name: outputs[past.partner or 0] for past in self.pasts}
        self.tokens += tokens
        return np.asarray(outputs[0][0, -1], np.float32)

    def generate(self, prompt: list[int], most: int, temperature: float) -> Iterator[int]:
        """Reads only what the prompt adds to the tokens so far, if it starts with those."""
        if prompt[:-1][: len(self.tokens)] != self.tokens:
            self.clear()
        for start in range(len(self.tokens), len(prompt), PIECE):
            logits = self.run(prompt[start : start + PIECE])
        rng = np.random.default_rng()
        for _ in range(most):
            # The largest logit after Gumbel noise is a sample of their softmax.
            noise = temperature * rng.gumbel(size=logits.size) if temperature else 0
            token = int(np.argmax(logits + noise))
            yield token
            logits = self.run([token])


class Vocabulary:
    """The tokenizer, the chat template, and the tokens that end an answer."""

    def __init__(self, source: Path) -> None:
        def read(name: str) -> dict[str, Any]:
            return (
                json.loads((source / name).read_text("utf-8")) if (source / name).exists() else {}
            )

        self.tokenizer = Tokenizer.from_file(str(source / "tokenizer.json"))
        config, own_file = read("tokenizer_config.json"), source / "chat_template.jinja"
        text = own_file.read_text("utf-8") if own_file.exists() else config.get("chat_template")
        if not isinstance(text, str):
            sys.exit("The model has no chat template. Choose one that is tuned for instructions.")
        self.marks = {
            key: mark["content"] if isinstance(mark, dict) else mark
            for key in ("bos_token", "eos_token")
            if (mark := config.get(key))
        }
        environment = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        self.template = environment.from_string(text, {"strftime_now": time.strftime, **self.marks})
        self.ends = {
            self.tokenizer.token_to_id(self.marks.get("eos_token", "")),
            *np.ravel(read("generation_config.json").get("eos_token_id", [])).tolist(),
        }

    def encode(self, messages: list[dict[str, str]]) -> list[int]:
        text = self.template.render(messages=messages, add_generation_prompt=True)
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def stream(self, tokens: Iterator[int]) -> Iterator[str]:
        """A character may take several tokens, so not each of them gives text."""
        stream = DecodeStream(skip_special_tokens=True)
        for token in tokens:
            if token in self.ends:
                return
            yield stream.step(self.tokenizer, token) or ""


def questions() -> Iterator[str]:
    while True:
        try:
            yield input("> ")
        except (EOFError, KeyboardInterrupt):
            return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    add = parser.add_argument
    add("model", help="a name on Hugging Face, or a folder")
    add("question", nargs="?", help="answer this and leave; by default, ask for questions")
    add("--context", type=int, default=2048, help="the most tokens in a conversation")
    add("--max-tokens", type=int, default=512, help="the most tokens in an answer")
    add("--temperature", type=float, default=0, help="0 always takes the likeliest token")
    add("--threads", type=int)
    add("--cache", type=Path, default=Path.home() / ".cache/onnxc/chat", help="for what is built")
    given = parser.parse_args()

    source = download(given.model)
    work = given.cache / "--".join(source.resolve().parts[-3:]).strip("/")
    work.mkdir(parents=True, exist_ok=True)
    vocabulary = Vocabulary(source)
    decoder = Decoder(load_model(source, work, given.context, given.threads))
    messages = []
    for question in [given.question] if given.question else questions():
        messages.append({"role": "user", "content": question})
        prompt, answer = vocabulary.encode(messages), ""
        room = min(given.context - len(prompt), given.max_tokens)
        if room <= 0:
            sys.exit("The conversation fills the context. Raise --context.")
        for text in vocabulary.stream(decoder.generate(prompt, room, given.temperature)):
            print(text, end="", flush=True)
            answer += text
        print()
        messages.append({"role": "assistant", "content": answer})


if __name__ == "__main__":
    main()
