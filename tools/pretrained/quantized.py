"""Measures what quantization costs trained models on real inputs, and checks the targets."""

import argparse
import logging
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

import onnxc
from benchmarks import reference
from benchmarks.accuracy import relative_error
from pretrained import samples
from pretrained.cases import Case, Feed

DIGITS = Path(__file__).parents[2] / "examples/digits/digits.onnx"
Engine = Callable[[Feed], Any]
# A line of the report, and whether it meets its target, if it has one.
Result = tuple[str, bool | None]


def fetch(cache: Path, name: str) -> Path:
    case = Case(cache / name)
    if failure := case.prepare():
        sys.exit(f"{name} {failure}")
    return case.model


def ours(model: Path, calibration: Sequence[Feed], schemes: Sequence[str]) -> dict[str, Engine]:
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        onnxc.calibrate(model, calibration, profile)
        profiles = {s: profile if s in ("int8", "w4, calibrated") else None for s in schemes}
        return {
            s: onnxc.compile(model, quantize=s.partition(",")[0], calibration=profiles[s]).run
            for s in schemes
        }


def session(model: Path) -> Engine:
    loaded = reference.session(model)
    return lambda feed: loaded.run(None, feed)


def theirs(model: Path, calibration: Sequence[Feed]) -> dict[str, Engine]:
    """ONNX Runtime's quantizer: as it comes, and per channel with weights that cannot saturate."""

    class Reader(quantization.CalibrationDataReader):  # type: ignore[misc]
        def __init__(self) -> None:
            self.feeds = iter(calibration)

        def get_next(self) -> Feed | None:
            return next(self.feeds, None)

    unsigned = quantization.QuantType.QUInt8
    per_channel = {"per_channel": True, "activation_type": unsigned, "weight_type": unsigned}
    engines = {}
    with tempfile.TemporaryDirectory() as folder:
        for name, options in {"default": {}, "per channel": per_channel}.items():
            quantization.quantize_static(model, Path(folder, name), Reader(), **options)
            engines[f"ONNX Runtime, {name}"] = session(Path(folder, name))
    return engines


def resnet18(cache: Path, count: int) -> Iterator[Result]:
    model = fetch(cache, "resnet18-torchscript")
    calibration = [{"image": image[None]} for image in samples.crops(48, 224, seed=0)]
    images = samples.crops(count, 224, seed=1)

    def logits(run: Engine) -> NDArray[Any]:
        return np.concatenate([run({"image": image[None]})[0] for image in images])

    exact, best = logits(session(model)), 0
    for name, run in (theirs(model, calibration) | ours(model, calibration, ["int8"])).items():
        found = logits(run)
        agreed = int((found.argmax(1) == exact.argmax(1)).sum())
        error = relative_error(found, exact)
        line = f"{name}: the top class agrees on {agreed} of {count}, relative error {error:.4f}"
        yield line, agreed >= best if name == "int8" else None
        best = max(best, agreed)


def minilm(cache: Path, count: int) -> Iterator[Result]:
    from transformers import AutoTokenizer

    model = fetch(cache, "minilm")
    tokenizer = AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")

    def feeds(sentences: Sequence[str]) -> list[Feed]:
        return [dict(tokenizer([sentence], return_tensors="np")) for sentence in sentences]

    calibration = feeds(samples.prose()[::4])
    held_out = feeds([*samples.SENTENCES, *samples.prose()[1::2]][:count])

    def embeddings(run: Engine) -> NDArray[Any]:
        means = np.stack([run(feed)[0][0].mean(0) for feed in held_out])
        return np.asarray(means / np.linalg.norm(means, axis=1, keepdims=True))

    exact = embeddings(session(model))
    schemes = ["int8", "dynamic", "w8", "w4", "w4a8", "w4, calibrated"]
    for name, run in ours(model, calibration, schemes).items():
        cosines = (embeddings(run) * exact).sum(1)
        line = f"{name}: cosine {cosines.mean():.4f}, the least of {len(exact)} {cosines.min():.4f}"
        yield line, bool(cosines.min() >= (0.98 if name.startswith("w4") else 0.99))


def digits(cache: Path, count: int) -> Iterator[Result]:
    from sklearn.datasets import load_digits
    from sklearn.model_selection import train_test_split

    images, labels = load_digits(return_X_y=True)
    train, test, _, labels = train_test_split(images.astype(np.float32), labels, random_state=0)

    def score(run: Engine) -> float:
        answers = [run({"image": image.reshape(1, 8, 8)})[0].argmax() for image in test]
        return float(100 * np.mean(answers == labels))

    exact = score(session(DIGITS))
    calibration = [{"image": train[:200].reshape(-1, 8, 8)}]
    for name, run in ours(DIGITS, calibration, ["int8", "dynamic", "w8", "w4"]).items():
        line = f"{name}: {score(run):.2f}% of {len(test)} are right, and {exact:.2f}% in float"
        yield line, exact - score(run) < 1


def main() -> int:
    checks = {check.__name__: check for check in (digits, minilm, resnet18)}
    parser = argparse.ArgumentParser(prog="pretrained.quantized", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"some of {', '.join(checks)}")
    parser.add_argument("--cache", type=Path, default=Path("build/pretrained"), help="for models")
    parser.add_argument("--count", type=int, default=120, help="the most photographs or sentences")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(checks):
        parser.error(f"there is no check {unknown.pop()!r}; choose from {', '.join(checks)}")
    logging.disable(logging.WARNING)
    onnxruntime.set_default_logger_severity(3)

    failures = 0
    for name in arguments.names or checks:
        for line, passed in checks[name](arguments.cache, arguments.count):
            verdict = "" if passed is None else "ok" if passed else "FAILED"
            print(f"{verdict:6} {name:9} {line}", flush=True)
            failures += passed is False
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
