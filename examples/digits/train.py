"""Trains the classifier, and writes digits.onnx and samples.h beside this script.

Needs scikit-learn and onnx. The images are scikit-learn's copy of "Optical Recognition of
Handwritten Digits", by E. Alpaydin and C. Kaynak, from the UCI Machine Learning Repository.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

HERE = Path(__file__).parent
FULL_INK = 16

NETWORK = f"""
<ir_version: 8, opset_import: ["" : 17]>
digits (float[1,8,8] image) => (float[1,10] probabilities) <float full_ink = {{{FULL_INK}}}> {{
  [flatten] pixels = Flatten(image)
  [scale] scaled = Div(pixels, full_ink)
  [hidden] sums = Gemm(scaled, weights0, bias0)
  [activate] features = Relu(sums)
  [score] logits = Gemm(features, weights1, bias1)
  [normalize] probabilities = Softmax(logits)
}}
"""


def write_model(classifier: Any) -> None:
    model = onnx.parser.parse_model(NETWORK)
    for kind, arrays in {"weights": classifier.coefs_, "bias": classifier.intercepts_}.items():
        for layer, array in enumerate(arrays):
            tensor = onnx.numpy_helper.from_array(array.astype(np.float32), f"{kind}{layer}")
            model.graph.initializer.append(tensor)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, HERE / "digits.onnx")


def write_samples(images: Any, labels: Any) -> None:
    lines = [
        "/* Written by train.py: the first held-out image of each digit. Ink runs",
        f" * from 0 to {FULL_INK}. */",
        "/* clang-format off */",
        "static const float samples[10][64] = {",
    ]
    for digit in range(10):
        rows = images[labels == digit][0].astype(int).reshape(4, 16)
        lines += ["  {" + ",\n   ".join(", ".join(f"{x:2}" for x in row) for row in rows) + "},"]
    (HERE / "samples.h").write_text("\n".join([*lines, "};\n"]))


def main() -> None:
    images, labels = load_digits(return_X_y=True)
    train, test, train_labels, test_labels = train_test_split(images, labels, random_state=0)
    classifier = MLPClassifier([32], max_iter=1000, random_state=0)
    classifier.fit(train / FULL_INK, train_labels)
    print(f"accuracy on held-out images: {classifier.score(test / FULL_INK, test_labels):.1%}")
    write_model(classifier)
    write_samples(test, test_labels)


if __name__ == "__main__":
    main()
