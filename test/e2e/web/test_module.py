"""The files of `-o net.mjs` and `-o net.wasm`, as JavaScript and TypeScript use them."""

import textwrap

import numpy as np
import pytest

import onnxc
from harness import ROOT, parse, run_onnxc, run_program

DIGITS = ROOT / "examples/digits/digits.onnx"


@pytest.fixture
def node(tmp_path):
    """Compiles a model to net.mjs, and runs a script that has `assert` and `load`."""

    def run(model, script, **options):
        onnxc.build(model, tmp_path / "net.mjs", **options)
        imports = 'import assert from "node:assert/strict"; import { load } from "./net.mjs";'
        (tmp_path / "test.mjs").write_text(imports + textwrap.dedent(script))
        return run_program("node", "test.mjs", cwd=tmp_path).stdout

    return run


def lookup(table=(10.0, 11.0, 12.0, 13.0)):
    return parse(
        """(int64[n] ids, float[n] bias) => (float[?,2] y) {
            rows = Gather(table, ids)  sums = Add(rows, bias)  y = Reshape(sums, pairs) }""",
        table=list(table),
        pairs=[-1, 2],
    )


def test_errors(node):
    script = """
    const model = await load();
    const ids = { data: [3, 0n], dims: [2] }, bias = { data: new Float32Array(2), dims: [2] };
    const refuses = (inputs, name, message, more) =>
      assert.throws(() => model.run({ ids, bias, ...inputs }), { name, message, ...more });
    const ofLength = (n) => ({ data: Array(n).fill(0), dims: [n] });

    refuses({ bias: undefined }, "TypeError", 'input "bias" is missing');
    refuses({ id: ids }, "TypeError", 'there is no input "id"; the model has "ids", "bias"');
    refuses({ bias: bias.data }, "TypeError", /must be { data, dims }/);
    refuses({ ids: { ...ids, data: new Int32Array(2) } }, "TypeError", /BigInt64Array, not Int32/);
    for (const item of [0.5, "1", 2 ** 63, null])
      refuses({ ids: { ...ids, data: [item, 0] } }, "TypeError", /holds int64, which/);
    refuses({ ids: { ...ids, data: [1] } }, "RangeError", /the length 2, not 1/);
    refuses({ ids: { ...ids, dims: [-2] } }, "RangeError", /not negative/);
    refuses({ ids: { ...ids, dims: [1, 2] } }, "RangeError", /the model takes \\[n\\]/);
    refuses({ ids: ofLength(4) }, "RangeError", /must be 4, like axis 0 of input "ids"/);
    refuses({ ids: ofLength(10) }, "RangeError", /\\(n\\) must be from \\d to 8/);
    refuses({ ids: ofLength(3), bias: ofLength(3) }, "ModelError", /n=3: .* of 2/, { status: 1 });
    refuses({ ids: { ...ids, data: [4, 0] } }, "ModelError", /index/, { status: 2 });

    const y = { data: Float32Array.of(13, 10), dims: [1, 2] };
    assert.deepEqual(model.run({ ids, bias }), { y });
    assert.deepEqual(model.inputs[0], { name: "ids", type: "int64", dims: ["n"] });
    """
    node(lookup(), script, dim={"n": (0, 8)})


def test_state(node):
    model = parse(
        """(int64[n] token, int64[n,2,length] past, int64[n] total)
            => (int64[n,2,?] present, int64[n] sum, int64[n] last) {
            column = Unsqueeze(token, axes)  both = Concat<axis=1>(column, column)
            present = Concat<axis=2>(past, both)  sum = Add(total, token)
            last = Gather(table, token) }""",
        axes=[1, 2],
        table=list(range(10)),
    )
    script = """
    const model = await load();
    const step = (tokens, more, options) =>
      model.run({ token: { data: tokens, dims: [tokens.length] }, ...more }, options);
    const numbers = ({ data }) => Array.from(data, Number);

    const first = step([1, 2]);
    assert.deepEqual(Object.keys(step([3, 4], {}, { outputs: ["last"] })), ["last"]);
    assert.throws(() => step([1]), /input "past" has dims \\[2,2,2\\]/);
    const { present, sum } = step([5, 6]);
    assert.deepEqual(present.dims, [2, 2, 3]);
    assert.deepEqual(numbers(present), [1, 3, 5, 1, 3, 5, 2, 4, 6, 2, 4, 6]);
    assert.deepEqual(numbers(sum), [9, 12]);

    const again = step([7, 8], { past: first.present });
    assert.deepEqual(numbers(again.present), [1, 7, 1, 7, 2, 8, 2, 8]);
    assert.deepEqual(numbers(again.sum), [16, 20]);

    step([0, 0]), step([0, 0]);
    assert.throws(() => step([0, 0]), /length/);
    model.reset();
    assert.throws(() => step([10]), { status: 2 });
    assert.throws(() => step([1]), /a run has failed/);
    model.reset();
    assert.deepEqual(numbers(step([9]).present), [9, 9]);
    """
    node(model, script, state={"past": "present", "total": "sum"}, dim={"length": (0, 4)})


def test_memory_is_given_back(node):
    model = parse(
        """(int64[1] count) => (float[?] y) {
            ones = ConstantOfShape<value=float[1]{1}>(count)  y = CumSum(ones, axis) }""",
        axis=np.int64(0),
    )
    script = """
    const instantiate = WebAssembly.instantiate;
    let memory;
    WebAssembly.instantiate = async (...values) => {
      const instance = await instantiate(...values);
      memory = instance.exports.memory;
      return instance;
    };
    const model = await load(), count = (n) => model.run({ count: { data: [n] } }).y.data;
    const first = count(3);
    for (let n = 1; n <= 200; ++n) assert.equal(count(1000 * n).at(-1), 1000 * n);
    assert.ok(memory.buffer.byteLength < 5e6);
    assert.throws(() => count(2 ** 31 - 1), { name: "ModelError" });
    assert.deepEqual(first, count(3));
    """
    node(model, script)


def test_seeds(node):
    model = parse("() => (float[4] y) { y = RandomUniform<shape=[4]>() }")
    script = """
    const [one, two] = [await load(), await load()];
    const draw = (model, seed) => model.run({}, { seed });
    assert.notDeepEqual(draw(one), draw(two));
    assert.notDeepEqual(draw(one), draw(one));
    assert.deepEqual(draw(one, 0), draw(two, 0));
    console.log(...draw(one, 7).y.data);
    """
    assert np.float32(node(model, script).split()).tolist() == (
        onnxc.compile(model).run({}, seed=7)[0].tolist()
    )


def test_external_and_packed_weights(node, tmp_path):
    onnxc.build(lookup([0.1] * 4), tmp_path / "other.mjs", weights="external")
    onnxc.build(lookup(), tmp_path / "net.mjs", weights="external")
    onnxc.pack(lookup([1.0, 2.0, 3.0, 4.0]), tmp_path / "tuned", like=tmp_path / "net.safetensors")
    script = """
    import { readFile } from "node:fs/promises";
    const inputs = { ids: { data: [3, 0], dims: [2] }, bias: { data: [0, 0], dims: [2] } };
    const run = async (options) => [...(await load(options)).run(inputs).y.data];
    assert.deepEqual(await run(), [13, 10]);
    assert.deepEqual(await run({ weights: "tuned", wasm: readFile("net.wasm") }), [4, 1]);
    await assert.rejects(run({ weights: "other.safetensors" }), { status: 6 });
    await assert.rejects(run({ wasm: "other.wasm" }), /no model named net/);
    await assert.rejects(run({ wasm: "tuned" }), { name: "CompileError" });
    """
    node(lookup(), script, weights="external")


def test_operators_in_javascript(node):
    model = parse(
        """<ir_version: 8, opset_import: ["" : 17, "my" : 1]>
        g (float[n] x) => (float[n] y) { a = Neg(x)  y = my.Scale<by = 2.5>(a) }"""
    )
    script = """
    await assert.rejects(load(), /operators.onnxc_op_my_Scale/);
    function onnxc_op_my_Scale([x], [y], { by }) {
      if (x.dims[0] === 1) throw "few";
      y.data.set(x.data.map((value) => value * by));
    }
    const model = await load({ operators: { onnxc_op_my_Scale } });
    assert.throws(() => model.run({ x: { data: [1], dims: [1] } }), { status: 8, cause: "few" });
    assert.deepEqual([...model.run({ x: { data: [2, 4], dims: [2] } }).y.data], [-5, -10]);
    """
    node(model, script, extern_op="my.Scale")


def test_types(tmp_path):
    model = lookup()
    model.graph.node[-1].output[0] = model.graph.output[0].name = 'y */ "\n'
    onnxc.build(model, tmp_path / "net.mjs")
    (tmp_path / "app.mts").write_text(
        """import { load } from "./net.mjs";
        const model = await load({ relaxedSimd: false });
        const ids = { data: new BigInt64Array(2), dims: [2] }, bias = { data: [1, 2], dims: [2] };
        export const y: Float32Array = model.run({ ids, bias })['y */ "\\n'].data;
        // @ts-expect-error
        model.run({ ids });
        // @ts-expect-error
        model.run({ ids, bias: ids });
        // @ts-expect-error
        model.run({ ids, bias }).z;"""
    )
    flags = (
        "--noEmit",
        "--strict",
        "--skipDefaultLibCheck",
        "--lib",
        "es2020",
        "--target",
        "es2020",
    )
    run_program("tsc", *flags, "--module", "node16", "app.mts", cwd=tmp_path)


def test_wasm_alone(tmp_path):
    run_onnxc(DIGITS, "-o", tmp_path / "net.wasm", "--target", "wasm32")
    assert {path.name for path in tmp_path.iterdir()} == {"net.wasm", "net.h"}
    script = """
    const module = new WebAssembly.Module(require("fs").readFileSync("net.wasm"));
    const { memory, malloc, free, net_run } = new WebAssembly.Instance(module).exports;
    const [image, probabilities] = [malloc(256), malloc(40)];
    for (let i = 0; i < 64; ++i) new Float32Array(memory.buffer, image)[i] = i % 8 == 3 ? 16 : 0;
    const status = net_run(0, image, probabilities);
    console.log(status, malloc(-1), malloc(2 ** 32 - 2 ** 16), image % 64);
    console.log(...new Float32Array(memory.buffer, probabilities, 10));
    """
    printed = np.float64(run_program("node", "-e", script, cwd=tmp_path).stdout.split())
    image = np.float32(np.arange(64) % 8 == 3).reshape(1, 8, 8) * 16
    expected = onnxc.compile(DIGITS).run([image])[0][0]
    assert printed.tolist() == pytest.approx([0, 0, 0, 0, *expected], abs=1e-6)


def test_files(tmp_path):
    def compile_to(name, *flags, status=0):
        return run_onnxc(DIGITS, "-o", name, *flags, cwd=tmp_path, status=status).stderr

    stem = 'a #1 100%?"é'
    compile_to(f"{stem}.mjs")
    first = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert set(first) == {f"{stem}.{suffix}" for suffix in ("mjs", "wasm", "d.mts")}
    compile_to(f"{stem}.mjs")
    assert first == {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    script = "import(require('url').pathToFileURL(process.argv[1])).then((m) => m.load())"
    run_program("node", "-e", script, f"{stem}.mjs", cwd=tmp_path)

    (tmp_path / "mine.wasm").write_bytes(b"\0asm\1\0\0\0")
    assert "E108" in compile_to("mine.mjs", status=1)
    assert "wasm32" in compile_to("net.mjs", "--target", "aarch64-linux-gnu", status=1)
    assert "GPU" in compile_to("net.wasm", "--gpu", "sm_80", status=1)

    compile_to("saved.mlirbc", "--stop-after", "import")
    run_onnxc("saved.mlirbc", "-o", f"{stem}.mjs", cwd=tmp_path)
    assert (tmp_path / f"{stem}.wasm").read_bytes() == first[f"{stem}.wasm"]


def test_allocator(tmp_path):
    """Blocks never overlap, and once all are free, they are one block again."""
    run_onnxc(DIGITS, "-o", tmp_path / "net.wasm")
    script = """
    const module = new WebAssembly.Module(require("fs").readFileSync("net.wasm"));
    const { memory, malloc, free } = new WebAssembly.Instance(module).exports;
    const start = memory.buffer.byteLength, live = new Map();
    const bytesOf = ([address, size]) => new Uint8Array(memory.buffer, address, size);
    let random = 1;
    const below = (limit) => (random = (random * 48271) % 2147483647) % limit;
    for (let step = 0; step < 3000; ++step) {
      const slot = below(40), block = live.get(slot), size = below(2 ** below(18));
      if (block) assert.ok(bytesOf(block).every((byte) => byte === slot));
      free(block?.[0] ?? 0);
      live.set(slot, [malloc(size), size]);
      bytesOf(live.get(slot)).fill(slot);
    }
    for (const [address] of live.values()) free(address);
    const end = memory.buffer.byteLength;
    assert.ok(malloc(end - start - 64) && memory.buffer.byteLength === end);
    """
    run_program("node", "-e", script, cwd=tmp_path)
