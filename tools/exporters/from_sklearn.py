"""Fits and exports scikit-learn's estimators: `python -m exporters.from_sklearn FOLDER`."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer

from exporters.cases import Export, Feed, update_cases
from exporters.programs import sklearn_estimators as estimators

ROWS, TRAINING_ROWS = 90, 60
WORDS = ["the", "a", "cat", "Cat", "don't", "runs,", "fast.", "naïve", "Über", "42", "e-mail"]

random = np.random.default_rng(0)
numbers = random.standard_normal((ROWS, 5)).astype(np.float32)
counts = random.integers(0, 4, (ROWS, 5))
colours = random.choice(["red", "green", "blue"], (ROWS, 2)).astype(object)
colours[-1] = "unseen"
sentences = np.array([" ".join(random.choice(WORDS, n % 9 + 1)) for n in range(ROWS)], object)
with_gaps = np.where(random.random(numbers.shape) < 0.2, np.nan, numbers)
records = [{f"key{i}": float(row[i]) for i in np.flatnonzero(row)} for row in counts]
targets = numbers @ random.standard_normal((5, 3)) + random.standard_normal((ROWS, 3))
two_classes = (targets[:, 0] > 0).astype(np.int64)
three_classes = np.array(["low", "high", "middle"])[targets.argmax(1)]


@dataclass(frozen=True)
class Variant:
    """What a table of estimators is fitted to, and skl2onnx's options for them."""

    name: str
    table: dict[str, Any]
    features: Any
    target: Any
    options: dict[Any, Any] | None = None


# ONNX Runtime needs the locale to be installed, and the default, en_US.UTF-8, often is not.
ANY_MACHINE = {kind: {"locale": "C.UTF-8"} for kind in (CountVectorizer, TfidfVectorizer)}
RAW_SCORES = {"zipmap": False, "raw_scores": True}
PATHS = {"zipmap": False, "decision_path": True, "decision_leaf": True}
VARIANTS = [
    Variant("binary", estimators.CLASSIFIERS, numbers, two_classes),
    Variant("multiclass", estimators.CLASSIFIERS, numbers, three_classes),
    Variant("raw", estimators.WITH_MARGINS, numbers, two_classes, RAW_SCORES),
    Variant("paths", estimators.WITH_PATHS, numbers, two_classes, PATHS),
    Variant("float", estimators.REGRESSORS | estimators.FLOAT_REGRESSORS, numbers, targets[:, 0]),
    Variant("double", estimators.REGRESSORS, numbers.astype(np.float64), targets[:, 0]),
    Variant("cdist", estimators.WITH_DISTANCES, numbers, targets[:, 0], {"optim": "cdist"}),
    Variant("targets", estimators.MULTIPLE_TARGETS, numbers, targets),
    Variant("labels", estimators.MULTIPLE_LABELS, numbers, 1 * (targets > 0), {"zipmap": False}),
    Variant("float", estimators.TRANSFORMERS, numbers, two_classes),
    Variant("gaps", estimators.OF_GAPS, with_gaps, two_classes),
    Variant("counts", estimators.OF_COUNTS, counts, three_classes),
    Variant("strings", estimators.OF_CATEGORIES, colours, two_classes),
    Variant("text", estimators.OF_TEXT, sentences, three_classes, ANY_MACHINE),
    Variant("records", estimators.OF_RECORDS, records, two_classes),
]


def write(estimator: Any, variant: Variant, path: Path) -> list[Feed]:
    """The runs have one row, and then all, of which the training rows lie on thresholds."""
    np.random.seed(0)
    features = variant.features
    fitted = clone(estimator).fit(features[:TRAINING_ROWS], variant.target[:TRAINING_ROWS])
    settings = {"options": variant.options, "target_opset": {"": 21, "ai.onnx.ml": 3}}
    if features is records:
        kind = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
        model, runs = to_onnx(fitted, initial_types=[("X", kind)], **settings), records[:3]
    else:
        model, runs = to_onnx(fitted, features[:1], **settings), [features[:1], features]
    path.write_bytes(model.SerializeToString())
    return [{"X": run} for run in runs]


def exports() -> Iterator[Export]:
    for variant in VARIANTS:
        for name, estimator in variant.table.items():
            source = f"{estimator} {variant.options}"
            yield Export(f"{name}.{variant.name}", source, partial(write, estimator, variant))


if __name__ == "__main__":
    update_cases(Path(sys.argv[1]), exports())
