"""Tokens a second in each engine, and what limits them."""

import json
import re
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

import onnxc
from benchmarks.language.text import Array, in_onnxc
from benchmarks.processes import run

PROMPT, DEEP, STEPS, CONTEXT = 256, 1792, 32, 2048
REPEATS = 3

# Adds tokens to a text, and returns the likeliest next one.
Append = Callable[[Array], int]


class Speeds(NamedTuple):
    prompt: float
    decoding: float
    deep_decoding: float


def median(turns: Sequence[Speeds]) -> Speeds:
    return Speeds(*map(statistics.median, zip(*turns, strict=True)))


def _measure(start_text: Callable[[], Append], tokens: Array) -> Speeds:
    """Medians. The long text is read once, and its repeats follow one another."""

    def decode(append: Append, token: int) -> float:
        start = time.perf_counter()
        for _ in range(STEPS):
            token = append(np.array([token]))
        return STEPS / (time.perf_counter() - start)

    start_text()(tokens[:PROMPT])
    prompts, shallow = [], []
    for _ in range(REPEATS):
        append, start = start_text(), time.perf_counter()
        token = append(tokens[:PROMPT])
        prompts.append(PROMPT / (time.perf_counter() - start))
        shallow.append(decode(append, token))
    append = start_text()
    for piece in np.split(tokens[:DEEP], DEEP // PROMPT):
        token = append(piece)
    deep = [decode(append, token) for _ in range(REPEATS)]
    return Speeds(*map(statistics.median, (prompts, shallow, deep)))


def of_onnxc(library: Path, tokens: Array, threads: int) -> Speeds:
    model = onnxc.load(library, threads=threads)

    def start_text() -> Append:
        text = in_onnxc(model)
        return lambda ids: int(text.append(ids)[-1].argmax())

    return _measure(start_text, tokens)


def of_genai(folder: Path, tokens: Array, threads: int) -> Speeds:
    import onnxruntime_genai as genai

    config, session = genai.Config(str(folder)), {"intra_op_num_threads": threads}
    config.overlay(json.dumps({"model": {"decoder": {"session_options": session}}}))
    model = genai.Model(config)

    def start_text() -> Append:
        parameters = genai.GeneratorParams(model)
        parameters.set_search_options(max_length=CONTEXT, do_sample=False)
        generator = genai.Generator(model, parameters)

        def append(ids: Array) -> int:
            generator.append_tokens(ids)
            return int(generator.get_logits().argmax())

        return append

    return _measure(start_text, tokens)


def of_llama_cpp(folder: Path, model: Path, threads: int) -> Speeds:
    def bench(*work: str) -> list[float]:
        settings = ["-m", str(model), "-t", str(threads), "-r", str(REPEATS), "-o", "jsonl"]
        lines = run([folder / "build/bin/llama-bench", *settings, *work]).output.splitlines()
        tests = [json.loads(line) for line in lines if line.startswith("{")]
        return [statistics.median(test["samples_ts"]) for test in tests]

    decoding = bench("-p", "0", "-n", str(STEPS), "-d", f"{PROMPT},{DEEP}")
    return Speeds(*bench("-p", str(PROMPT), "-n", "0"), *decoding)


def bandwidth(size: int, threads: int) -> float:
    """Bytes a second, at the best of 20 times that the threads read `size` bytes between them."""
    parts = np.array_split(np.ones(size // 4, np.uint32), threads)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(20):
            start = time.perf_counter()
            list(pool.map(np.max, parts))
            seconds.append(time.perf_counter() - start)
    return size / min(seconds)


def _resident_bytes() -> int:
    found = re.search(r"VmRSS:\s*(\d+)", Path("/proc/self/status").read_text())
    assert found
    return 1024 * int(found[1])


def memory(library: Path, tokens: Array, threads: int) -> tuple[int, int]:
    """What this process gains by loading the model and filling its cache, and the cache's share."""
    before = _resident_bytes()
    text = in_onnxc(onnxc.load(library, threads=threads))
    for piece in np.split(tokens[:CONTEXT], CONTEXT // PROMPT):
        text.append(piece)
    return _resident_bytes() - before, sum(cache.nbytes for cache in text.caches.values())
