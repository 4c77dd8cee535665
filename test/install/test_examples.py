"""The examples build against an installed onnxc, and give ONNX Runtime's results."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from harness import ROOT, gpu, networks, onnxruntime, parse, run_program

EXAMPLES = ROOT / "examples"
STRICT = [f"-DCMAKE_{language}_FLAGS=-Wall -Wextra -Werror" for language in ("C", "CXX")]
if shutil.which("clang-tidy-22"):
    STRICT.append("-DCMAKE_CXX_CLANG_TIDY=clang-tidy-22")


def test_make(prefix, tmp_path):
    environment = os.environ | {"PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    make = ("make", "-f", EXAMPLES / "make/Makefile")
    run_program(*make, cwd=tmp_path, env=environment)
    assert "10 of 10 correct" in run_program(tmp_path / "classify").stdout
    run_program(*make, "--question", cwd=tmp_path, env=environment)


def test_classifier(cmake, tmp_path):
    model = networks.cnn(size=20)
    onnx.save(model, tmp_path / "net.onnx")
    build = cmake(EXAMPLES / "classifier", f"-DMODEL={tmp_path}/net.onnx", *STRICT)
    pixels = np.random.default_rng(0).integers(0, 256, (40, 60, 3), np.uint8)
    (tmp_path / "image.ppm").write_bytes(b"P6\n60 40\n255\n" + pixels.tobytes())
    (tmp_path / "labels").write_text("".join(f"{i}\n" for i in range(10)))
    printed = run_program(build / "classify", "labels", "image.ppm", cwd=tmp_path).stdout

    image = (pixels[::2, 10:50:2] / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    (logits,) = onnxruntime(model)({"image": np.float32(image.transpose(2, 0, 1)[None])})[0]
    shares, labels = np.float64(printed.replace("%", "").split()).reshape(5, 2).T
    best = np.argsort(-logits)[:5]
    assert labels.tolist() == best.tolist()
    assert shares == pytest.approx(100 * np.exp(logits[best]) / np.exp(logits).sum(), abs=0.06)
    run_program(build / "classify", "labels", "labels", cwd=tmp_path, status=2)


def test_embedder(cmake, tmp_path):
    model = networks.transformer(width=32)
    for value in model.graph.input:
        batch, length = value.type.tensor_type.shape.dim
        batch.dim_param, length.dim_param = "batch_size", "sequence_length"
    onnx.save(model, tmp_path / "net.onnx")
    build = cmake(EXAMPLES / "embedder", f"-DMODEL={tmp_path}/net.onnx", *STRICT)
    (tmp_path / "vocab").write_text(
        "[UNK]\n[CLS]\n[SEP]\nthe\ncat\n##s\nsleep\n.\n", newline="\r\n"
    )
    sentences = {"The cat sleeps.": [3, 4, 6, 5, 7], "cats  catnap": [4, 5, 0], "": []}
    printed = run_program(build / "embed", tmp_path / "vocab", *sentences).stdout

    def embed(tokens):
        ids = np.int64([[1, *tokens, 2]])
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
        mean = onnxruntime(model)(inputs)[0].mean((0, 1))
        return mean / np.linalg.norm(mean)

    embeddings = np.array([embed(tokens) for tokens in sentences.values()])
    cosines = [float(line.split()[0]) for line in printed.splitlines()]
    assert cosines == pytest.approx(embeddings @ embeddings[0], abs=1e-4)


def test_generate(cmake, tmp_path):
    """Each token's logits depend on all earlier tokens, their positions and the mask."""
    rng = np.random.default_rng(0)
    model = parse(
        """(int64[b, n] input_ids, int64[b, t] attention_mask, int64[b, n] position_ids,
            float[b, p, 8] past) => (float[b, 1, 50] logits, float[b, ?, 8] present) {
          words = Gather(table, input_ids)  places = Gather(positions, position_ids)
          new = Mul(words, places)
          present = Concat<axis=1>(past, new)
          ones = Cast<to=1>(attention_mask)  row = Unsqueeze(ones, second)
          total = MatMul(row, present)  hidden = Sin(total)
          logits = MatMul(hidden, head) }""",
        table=rng.standard_normal((50, 8), np.float32),
        positions=rng.standard_normal((80, 8), np.float32),
        head=rng.standard_normal((8, 50), np.float32),
        second=np.int64([1]),
    )
    onnx.save(model, tmp_path / "net.onnx")
    build = cmake(EXAMPLES / "generate", f"-DMODEL={tmp_path}/net.onnx", "-DCONTEXT=80", *STRICT)
    tokens = rng.integers(0, 50, 70).tolist()
    printed = run_program(build / "generate", "10", *map(str, tokens)).stdout
    run_program(build / "generate", "11", *map(str, tokens), status=1)

    for _ in range(10):
        ids, past = np.int64([tokens]), np.zeros((1, 0, 8), np.float32)
        inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "past": past}
        logits, _ = onnxruntime(model)(inputs | {"position_ids": np.arange(ids.size)[None]})
        tokens.append(logits.argmax())
    assert [int(word) for word in printed.split()] == tokens[70:]


def test_two_models(cmake):
    build = cmake(EXAMPLES / "two-models", *STRICT)
    assert run_program(build / "two-models").stdout == "0 1 2 3 4 5 6 7 8 9\n"


def test_cuda(cmake):
    toolkit = Path(gpu.toolkit("nvcc")).resolve().parents[1]
    build = cmake(EXAMPLES / "cuda", f"-DCUDAToolkit_ROOT={toolkit}", *STRICT)
    done = subprocess.run(build / "cuda-digits", capture_output=True, text=True)
    if done.returncode and not gpu.ON_DEVICE:
        assert done.returncode == 1 and "no usable GPU or driver" in done.stderr
    else:
        assert [float(line.split()[-1]) > 0.5 for line in done.stdout.splitlines()] == [True] * 10
