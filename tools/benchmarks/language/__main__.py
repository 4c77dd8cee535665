"""Measures a language model in 4 bits beside onnxruntime-genai and llama.cpp."""

import argparse
import functools
import shlex
import sys
from pathlib import Path

import onnxc
from benchmarks import Failure
from benchmarks.compiling import Compilation, compile_model
from benchmarks.cpu.options import cpu_name
from benchmarks.language import files, quality, speed
from benchmarks.language.text import in_onnxc, in_onnxruntime
from benchmarks.processes import isolated
from benchmarks.tables import Column, table

SECTIONS = ("speed", "size", "logits", "w4")
MEGABYTE = 1e6


class Suite:
    """Each section is a method that returns Markdown. Files are made as sections need them."""

    def __init__(self, given: argparse.Namespace) -> None:
        from huggingface_hub import snapshot_download

        self.given = given
        self.folder: Path = given.folder / given.model.replace("/", "--")
        self.folder.mkdir(parents=True, exist_ok=True)
        wanted = ["*.json", "*.safetensors", "*.txt", "*.jinja", "*.model"]
        self.source = Path(snapshot_download(given.model, allow_patterns=wanted))
        self.tokens = files.reference_tokens(self.source)
        self.library = self.folder / "int4.so"

    def compile(self, model: Path, library: Path, *flags: str) -> Compilation:
        state = ["--state", "auto", "--context", str(speed.CONTEXT)]
        return compile_model(model, library, [*state, *flags, *shlex.split(self.given.flags)])

    def gguf(self, kind: str) -> Path:
        return files.gguf_model(self.source, self.folder, self.given.llama_cpp, kind)

    @functools.cached_property
    def int4(self) -> Path:
        """Its head computes only the last position, as llama.cpp's does."""
        return files.genai_model(self.source, self.folder / "int4", "int4", ["prune_lm_head=true"])

    @functools.cached_property
    def compilation(self) -> Compilation:
        return self.compile(self.int4, self.library)

    def take_turns(self, threads: int) -> dict[str, speed.Speeds]:
        """Times each engine once. A machine's slow spells then fall on all of them alike."""
        found = {
            "onnxc": isolated(speed.of_onnxc, self.library, self.tokens, threads),
            "genai": isolated(speed.of_genai, self.int4.parent, self.tokens, threads),
        }
        if folder := self.given.llama_cpp:
            found["llama.cpp, Q4_0"] = speed.of_llama_cpp(folder, self.gguf("Q4_0"), threads)
        return found

    def speed(self) -> str:
        weights = self.compilation.binary_bytes
        rows: dict[str, speed.Speeds] = {}
        notes = []
        for threads in self.given.threads:
            turns = [self.take_turns(threads) for _ in range(self.given.rounds)]
            peers = {name: speed.median([turn[name] for turn in turns]) for name in turns[0]}
            ours = peers.pop("onnxc")
            rows |= {f"{name}, {threads}": x for name, x in ({"onnxc": ours} | peers).items()}
            ratios = [
                f"{x / max(theirs):.2f}x" for x, *theirs in zip(ours, *peers.values(), strict=True)
            ]
            limit = isolated(speed.bandwidth, weights, threads)
            share = ours.decoding * weights / limit
            notes.append(
                f"- Threads: {threads}. onnxc has {', '.join(ratios)} the better peer's speed. "
                f"Decoding reads weights at {share:.0%} of the measured {limit / 1e9:.1f} GB/s."
            )
        titles = f"Prompt of {speed.PROMPT}", "Decoding after it", f"Decoding at {speed.DEEP}"
        columns = (
            Column(title, "{:.0f}", [x[i] for x in rows.values()]) for i, title in enumerate(titles)
        )
        return table("Tokens a second: engine, threads", rows, columns) + "\n\n" + "\n".join(notes)

    def size(self) -> str:
        built, weights = self.compilation, self.int4.with_suffix(".onnx.data").stat().st_size
        resident, cache = isolated(speed.memory, self.library, self.tokens, max(self.given.threads))
        sizes = {
            "The file's weights": weights,
            "The compiled library": built.binary_bytes,
            f"The cache, at {speed.CONTEXT} tokens": cache,
            "Resident, with that cache": resident,
            "The compiler's peak": built.peak_bytes,
        }
        column = Column("MB", "{:.1f}", [size / MEGABYTE for size in sizes.values()])
        return (
            f"{table('Size', sizes, [column])}\n\nCompiling takes {built.seconds:.1f} s. "
            f"The model takes {resident / (weights + cache):.2f} times its weights and cache."
        )

    def logits(self) -> str:
        assert self.compilation
        ours, theirs = isolated(quality.logit_errors, self.int4, self.library, self.tokens)
        exact, library = quality.with_float_activations(self.int4), self.folder / "exact.so"
        self.compile(exact, library)
        alike = isolated(quality.greedy_agreement, exact, library, self.tokens)
        return (
            f"Against float activations, the logits' relative error is {ours:.4f} in onnxc and "
            f"{theirs:.4f} in ONNX Runtime. With float activations, the two generate the same "
            f"first {alike} of {quality.STEPS} tokens."
        )

    def w4(self) -> str:
        floats = files.genai_model(self.source, self.folder / "f32", "fp32")
        tokens, library = self.tokens[: self.given.tokens], self.folder / "w4.so"
        exact = in_onnxruntime(floats).append(tokens)
        built = self.compile(floats, library, "--quantize", "w4")
        logits = in_onnxc(onnxc.load(library)).append(tokens)
        rows = {"onnxc, w4": (quality.divergence(exact, logits), built.binary_bytes)}
        for kind in ("IQ4_NL", "Q4_0") if self.given.llama_cpp else ():
            logits = quality.gguf_logits(self.gguf(kind), tokens)
            rows[f"llama.cpp, {kind}"] = (
                quality.divergence(exact, logits),
                self.gguf(kind).stat().st_size,
            )
        columns = [
            Column(
                f"Mean KL divergence, {len(tokens)} tokens",
                "{:.3f}",
                [kl for kl, _ in rows.values()],
            ),
            Column("File, MB", "{:.1f}", [size / MEGABYTE for _, size in rows.values()]),
        ]
        return (
            f"{table('Weights', rows, columns)}\n\nCompiling with w4 takes {built.seconds:.1f} s."
        )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench-language", description=__doc__)
    add = parser.add_argument
    add("sections", nargs="*", default=SECTIONS, help=f"default: {' '.join(SECTIONS)}")
    add("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="a name on Hugging Face")
    add(
        "--llama-cpp",
        type=Path,
        help="its source, with llama-bench and llama-quantize in build/bin",
    )
    add("--threads", type=lambda text: [*map(int, text.split(","))], default=[1, 2])
    add("--rounds", type=int, default=3, help="the turns that each engine takes")
    add("--tokens", type=int, default=1024, help="over which the divergence is measured")
    add("--flags", default="--cpu native", help="for onnxc")
    add("--folder", type=Path, default=Path("build/bench"), help="for models and results")
    given = parser.parse_args()
    if not set(given.sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    return given


def main() -> int:
    given = parse_arguments()
    suite, parts, failed = Suite(given), [f"{given.model} on {cpu_name()}."], False
    for section in given.sections:
        print(f"Measuring: {section}", file=sys.stderr)
        try:
            parts.append(getattr(suite, section)())
        except Failure as failure:
            parts.append(f"FAILED {section}: {failure}")
            failed = True
    report = "\n\n".join(parts) + "\n"
    (given.folder / "language.md").write_text(report)
    print(report, end="")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
