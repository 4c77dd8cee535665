"""`onnxc calibrate`, its profile, the accuracy report and --max-error."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

import onnxc
from harness import ROOT, Graph, onnxruntime, parse, random_array, run_onnxc
from onnxc._paths import compiler_path

DIGITS = ROOT / "examples/digits/digits.onnx"
FIXTURE = Path(__file__).with_name("digits_v1.profile")


def digit_images():
    """One of each digit, in order."""
    text = (ROOT / "examples/digits/samples.h").read_text().partition("= {")[2]
    return np.array(re.findall(r"\d+", text)[:640], np.float32).reshape(10, 8, 8)


def two_inputs(batch="N"):
    weights = random_array(np.random.default_rng(0), [6, 4])
    return parse(
        f"""(float[{batch}, 6] a, float[{batch}, 6] b) => (float[{batch}, 4] y) {{
          s = Add(a, b)
          y = MatMul(s, w)
        }}""",
        w=weights,
    )


def test_every_form_of_samples_gives_the_same_profile(tmp_path):
    rng = np.random.default_rng(1)
    a, b = random_array(rng, [2, 12, 6])
    onnx.save(two_inputs(), tmp_path / "model.onnx")
    np.savez(tmp_path / "all.npz", b=b, a=a, labels=np.arange(12))
    np.savez_compressed(tmp_path / "stacked.npz", a=a.reshape(4, 3, 6), b=b.reshape(4, 3, 6))
    for i in range(12):
        (tmp_path / f"rows/{i % 2}").mkdir(parents=True, exist_ok=True)
        np.savez(tmp_path / f"rows/{i % 2}/{i}.npz", a=a[i], b=b[i])
        (tmp_path / f"sets/test_data_set_{i}").mkdir(parents=True)
        for number, x in enumerate([a, b]):
            tensor = onnx.numpy_helper.from_array(x[i : i + 1])
            onnx.save_tensor(tensor, tmp_path / f"sets/test_data_set_{i}/input_{number}.pb")
    np.savez(tmp_path / "doubles.npz", a=a.astype(np.float64), b=b.astype(np.float64))
    for half, rows in ("first", slice(6)), ("second", slice(6, 12)):
        (tmp_path / "named" / half).mkdir(parents=True)
        np.save(tmp_path / "named" / half / "a.npy", a[rows])
        np.save(tmp_path / "named" / half / "b.npy", b[rows])
    (tmp_path / "rows/0/0.npz").rename(tmp_path / "rows/0/0.NPZ")
    profiles = set()
    for arguments in (
        "all.npz",
        "stacked.npz",
        "doubles.npz",
        "rows",
        "sets",
        "named",
        "all.npz --dim=N=4",
    ):
        done = run_onnxc(
            "calibrate", "model.onnx", *arguments.split(), "-o", "profile", cwd=tmp_path
        )
        assert done.stdout + done.stderr == ""
        profiles.add((tmp_path / "profile").read_bytes())
    assert len(profiles) == 1


def test_no_file_is_skipped_in_silence(tmp_path):
    onnx.save(two_inputs(), tmp_path / "model.onnx")
    (tmp_path / "samples/set").mkdir(parents=True)
    for file, name in (
        ("input_0", "b"),
        ("input_1", "a"),
        ("input_2", "c"),
        ("input_4", "a"),
        ("output_0", "y"),
    ):
        tensor = onnx.numpy_helper.from_array(np.ones([1, 6], np.float32), name)
        onnx.save_tensor(tensor, tmp_path / f"samples/set/{file}.pb")
    for name in "cat.jpg", ".old.npy":
        (tmp_path / "samples" / name).touch()
    done = run_onnxc("calibrate", "model.onnx", "samples", "-o", "profile", cwd=tmp_path)
    skipped = re.findall(r"^samples/(.*): warning\[W131\]", done.stderr, re.MULTILINE)
    assert sorted(skipped) == [".old.npy", "cat.jpg", "set/input_2.pb", "set/input_4.pb"]


def test_each_numbered_file_is_a_sample_of_a_single_input(tmp_path):
    images, name = digit_images(), onnx.load(DIGITS).graph.input[0].name
    np.save(tmp_path / "all.npy", images)
    (tmp_path / "set").mkdir()
    for number, image in enumerate(images):
        tensor = onnx.numpy_helper.from_array(image[None], name)
        onnx.save_tensor(tensor, tmp_path / f"set/input_{number}.pb")
    for samples in "all.npy", "set":
        run_onnxc("calibrate", DIGITS, samples, "-o", f"{samples}.profile", cwd=tmp_path)
    assert (tmp_path / "set.profile").read_bytes() == (tmp_path / "all.npy.profile").read_bytes()


def test_verify_measures_the_distance_from_the_float_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = two_inputs()
    onnx.save(model, "model.onnx")
    a, b = random_array(np.random.default_rng(1), [2, 12, 6])
    np.savez("usual.npz", a=a, b=b)
    np.savez("large.npz", a=100 * a, b=100 * b)
    run_onnxc("calibrate", "model.onnx", "usual.npz", "-o", "profile")

    def error(*arguments, status=0):
        int8 = "--quantize=int8", "--calibration=profile"
        done = run_onnxc("verify", "model.onnx", *int8, *arguments, status=status)
        assert ("E530" in done.stderr) == ("FAILED" in done.stdout) == bool(status)
        return float(re.search("against the float model: relative error (.*):", done.stdout)[1])

    (exact,) = onnxruntime(model)({"a": a, "b": b})
    (actual,) = onnxc.compile(model, quantize="int8", calibration="profile").run([a, b])
    expected = np.linalg.norm(actual - exact) / np.linalg.norm(exact)
    assert error("--input=usual.npz") == pytest.approx(expected, rel=0.01)
    assert error("--input=large.npz", status=1) > 0.9
    assert error("--input=large.npz", "--max-error=1") > 0.9
    np.savez("codes.npz", a=np.int8(20 * a), b=np.int8(20 * b))
    assert error("--input=codes.npz", "--io-type=int8") < 0.03


def test_a_terminal_shows_the_progress(tmp_path):
    np.save(tmp_path / "x.npy", digit_images())
    screen, terminal = os.openpty()
    command = [compiler_path(), "calibrate", DIGITS, "x.npy", "-o", "profile"]
    subprocess.run(command, stderr=terminal, cwd=tmp_path, check=True)
    os.close(terminal)
    with open(screen, "rb", buffering=0) as shown:
        assert b"calibrating: 90%" in shown.read(4096)


def test_the_profile_of_version_1_still_serves():
    model = onnxc.compile(DIGITS, quantize="int8", calibration=FIXTURE)
    assert [model.run([image[None]])[0].argmax() for image in digit_images()] == list(range(10))


def test_a_profile_is_refused_for_other_weights_but_not_for_another_file(tmp_path):
    model = onnx.load(DIGITS)
    model.doc_string = "saved again"
    options = {"quantize": "int8", "calibration": FIXTURE, "stop_after": "simplify"}
    onnxc.build(model, tmp_path / "net.mlir", **options, outputs=["logits"])
    bias = next(tensor for tensor in model.graph.initializer if tensor.name == "bias1")
    bias.raw_data = bias.raw_data[4:] + bias.raw_data[:4]
    for other in model, two_inputs():
        with pytest.raises(onnxc.CompileError, match=r"digits_v1.profile.*E130.*another model"):
            onnxc.build(other, tmp_path / "net.mlir", **options)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "E130.*not a profile"),
        (lambda data: DIGITS.read_bytes(), "E130.*not a profile"),
        (lambda data: data[:-9], "E130.*truncated or damaged"),
        (lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:], "E130.*damaged"),
        (lambda data: data[:28] + b"\2" + data[29:], "E109.*version 2"),
    ],
)
def test_bad_profiles(damage, message, tmp_path):
    (tmp_path / "profile").write_bytes(damage(FIXTURE.read_bytes()))
    with pytest.raises(onnxc.CompileError, match=message):
        onnxc.build(DIGITS, tmp_path / "net.o", quantize="int8", calibration=tmp_path / "profile")
    assert not (tmp_path / "net.o").exists()


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        ({"a": np.ones([1, 6], np.float32)}, "no tensor named 'b'"),
        (dict.fromkeys("ab", np.ones([2, 6], np.int64)), r"'a' is int64\[2, 6\], but"),
        (dict.fromkeys("ab", np.ones([2, 5], np.float32)), r"takes float\[N, 6\]"),
        (dict.fromkeys("ab", np.full([2, 6], np.nan, np.float32)), "no finite numbers"),
        (ROOT / "docs", "there is none here"),
    ],
)
def test_bad_samples(samples, message, tmp_path):
    with pytest.raises(onnxc.CompileError, match=f"E110.*{message}"):
        onnxc.calibrate(two_inputs(), samples, tmp_path / "profile")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("M -o n.o --quantize int8", "needs --calibration"),
        ("M -o n.o --io-type int8 --quantize w8", "needs --quantize int8"),
        ("M -o n.o --keep-float Conv", "need --quantize"),
        ("M -o n.o --quantize w4 --max-error 0.1", "needs --samples"),
        ("M -o n.o --quantize w4 --block-size 24", "not valid for --block-size"),
        ("M -o n.o --ranges percentile=0.999", "not valid for --ranges"),
        ("calibrate M -o profile", "no samples"),
        ("calibrate M data", "no output"),
        ("accuracy M data", "name what to measure"),
    ],
)
def test_options_that_do_not_go_together(arguments, message):
    assert message in run_onnxc(*arguments.split(), status=2).stderr


@pytest.fixture(scope="module")
def fragile():
    """Three layers. The second has one huge weight in each column, beside which the rest vanish."""
    graph = Graph()
    weights = [random_array(graph.rng, [32, 32]) / np.float32(6) for _ in range(3)]
    weights[0][:, 0], weights[1][0] = 0, 100
    x = graph.input(["N", 32])
    for each in weights:
        x = graph.MatMul(x, each)
    graph.output(x)
    return graph.model(), random_array(graph.rng, [50, 32]), weights


def relative(actual, exact):
    return np.linalg.norm(actual - exact) / np.linalg.norm(exact)


def test_the_report_names_the_worst_layer_first(fragile):
    model, x, weights = fragile
    report = onnxc.accuracy(model, x, quantize="w8")
    scales = [np.maximum(np.abs(w).max(0), 1e-30) / 127 for w in weights]
    rounded = [np.rint(w / scale) * scale for w, scale in zip(weights, scales, strict=True)]

    def chain(*layers):
        return np.linalg.multi_dot([x, *layers])

    assert report.outputs == {
        "MatMul_2": pytest.approx(relative(chain(*rounded), chain(*weights)), rel=1e-3)
    }
    worst = report.layers[0]
    assert (worst.node, worst.operator, len(report.layers)) == ("MatMul_1", "MatMul", 3)
    alone = weights[0], rounded[1], weights[2]
    assert worst.output_error == pytest.approx(relative(chain(*alone), chain(*weights)), rel=1e-3)
    own = relative(chain(*alone[:2]), chain(*weights[:2]))
    assert worst.own_error == pytest.approx(own, rel=1e-3)


@pytest.mark.parametrize("scheme", ["int8", "dynamic"])
def test_max_error_keeps_only_the_worst_layer(fragile, scheme, tmp_path):
    model, x, _ = fragile
    onnxc.calibrate(model, x, tmp_path / "profile")
    options = {"quantize": scheme, "calibration": tmp_path / "profile", "max_error": 0.03}
    (y,) = onnxc.compile(model, **options, samples=x).run([x])
    assert 0.003 < relative(y, onnxruntime(model)({"x0": x})[0]) <= 0.03


def test_the_table_shows_what_max_error_keeps(fragile, tmp_path):
    onnx.save(fragile[0], tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", fragile[1])
    command = ["accuracy", "model.onnx", "x.npy", "--quantize=w8"]
    table = run_onnxc(*command, "--max-error=0.03", cwd=tmp_path).stdout
    assert re.findall(r"(\w+) +\(kept in float\)", table) == ["MatMul_1"]
    missed = run_onnxc(*command, "--max-error=1e-5", "--precision=f16", cwd=tmp_path, status=1)
    assert "E530" in missed.stderr
