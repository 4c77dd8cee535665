"""Decoders: quantized weights are read as they are, and a cache is read once, by many blocks."""

import math
import re

import numpy as np
import onnx
import pytest

import onnxc
from benchmarks.accuracy import worst_error
from harness import Graph, assert_close, check, compile_model, counts, networks, onnxruntime
from harness.attention import grouped, step
from harness.exact import SETUPS, ExactGraph
from harness.gpu import emulated_only
from harness.models import random_inputs


def token_after(model, past):
    inputs = random_inputs(model, {"batch": 1, "length": 1, "past": past, "total": past + 1})
    return inputs | {"input_ids": np.int64([[7]]), "attention_mask": np.ones([1, past + 1], int)}


def bytes_of_weights(model):
    """A token reads only one row of the embeddings and of the rotary tables."""
    products = [node for node in model.graph.node if node.op_type == "MatMulNBits"]
    names = {name for node in products for name in node.input[1:]}
    return sum(len(x.raw_data) for x in model.graph.initializer if x.name in names)


@emulated_only
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 3e-3), (np.float32, 1e-5)])
def test_a_token_reads_little_more_than_its_weights_and_cache(dtype, tolerance):
    model = networks.decoder(dtype)
    options = {"state": "auto", "dim": {"batch": 1, "past": (0, 1024)}}
    inputs = token_after(model, 700)
    on_gpu = compile_model(model, gpu="sm_90a", guard=False, **options)
    with counts.counting() as launches:
        outputs = on_gpu.run(inputs)
    assert worst_error(outputs, onnxc.compile(model, **options).run(inputs)) < tolerance

    cache = sum(x.nbytes for x in outputs[1:])
    assert sum(x.bytes_into_launch for x in launches) < 1.2 * (bytes_of_weights(model) + cache)
    assert sum(x.bytes_written for x in launches) < cache / 5
    # Not even the second-level cache is asked twice for a key.
    attention = max((x for x in launches if "Attention" in x.kernel), key=lambda x: x.bytes_read)
    assert cache < attention.bytes_read < 1.1 * cache and attention.blocks >= 16
    for launch in (attention, *(x for x in launches if "MatMul" in x.kernel)):
        assert launch.wasted_sectors < 0.1 and launch.bank_conflicts < 0.1, launch


@emulated_only
@pytest.mark.parametrize("options", [{}, {"precision": "f16"}])
def test_a_wide_and_shallow_head_wastes_no_sectors(options):
    model = networks.decoder(np.float32, width=576, heads=9, shared=3, vocabulary=49152)
    extents = {"batch": 1, "length": 1, "past": 3, "total": 4}
    on_gpu = compile_model(model, gpu="sm_90a", guard=False, dim=extents, **options)
    with counts.counting(2) as launches:
        on_gpu.run(token_after(model, 3))
    assert [x for x in launches if "MatMul" in x.kernel][-1].wasted_sectors < 0.1


@emulated_only
def test_precision_takes_a_prompt_to_tensor_cores():
    model = networks.decoder(np.float32, width=128, heads=2, shared=1, vocabulary=128)
    extents = {"batch": 1, "length": 32, "past": 0, "total": 32}
    inputs = random_inputs(model, extents)
    inputs |= {"input_ids": np.arange(32)[None], "attention_mask": np.ones([1, 32], int)}
    on_gpu = compile_model(model, gpu="sm_80", guard=False, dim=extents, precision="f16")
    with counts.counting() as launches:
        outputs = on_gpu.run(inputs)
    assert worst_error(outputs, onnxruntime(model)(inputs)) < 3e-3
    assert [x for x in launches if "MatMul" in x.kernel][-1].tensor_core_instructions > 0


# bits, block size, depth, columns, whether there are zero points
LAYERS = [(4, 32, 160, 12, False), (4, 16, 43, 7, True), (8, 32, 70, 8, True)]


@pytest.mark.parametrize(
    ("dtype", "wanted"),
    [
        (np.float16, "dot_products, columns = 4, team = 4"),
        (np.float16, "tiles, multiplier = mma(?!.*expands)"),
        (np.float32, "tiles(?!.*expands)"),
        (np.float16, "expands"),
    ],
)
def test_each_way_to_read_quantized_weights(dtype, wanted, tmp_path):
    """The second layer has too odd a number of columns for four at a time."""
    graph, saved = Graph(), tmp_path / "configured.mlir"
    for bits, block, depth, columns, has_zeros in LAYERS:
        blocks = math.ceil(depth / block)
        codes = graph.rng.integers(0, 256, [columns, blocks, block * bits // 8], np.uint8)
        zeros = graph.rng.integers(0, 256, [columns, math.ceil(blocks * bits / 8)], np.uint8)
        scales = (graph.rng.normal(size=[columns, blocks]) / 2**bits).astype(dtype)
        settings = {"K": depth, "N": columns, "bits": bits, "block_size": block}
        operands = [graph.input([3, depth], dtype), codes, scales, *[zeros] * has_zeros]
        graph.output(graph.MatMulNBits(*operands, domain="com.microsoft", **settings))

    def has_wanted(candidate):
        onnxc.build(graph.model(), saved, gpu="sm_80", candidate=candidate, stop_after="configure")
        return re.search(wanted, re.findall(r"config<.*?>", saved.read_text())[0])

    check(graph.model(), gpu="sm_80", candidate=next(filter(has_wanted, range(30))), guard=False)


@pytest.mark.parametrize("is_bitsandbytes", [False, True])
def test_codes_with_a_table_stay_compressed(is_bitsandbytes, tmp_path):
    graph, size = Graph(), 256
    x = graph.input(["n", size])
    if is_bitsandbytes:
        codes, scales = np.uint8(np.arange(size**2 // 2) % 251), np.float32(range(size**2 // 64))
        form = {"K": size, "N": size, "block_size": 64, "quant_type": 1}
        graph.output(graph.MatMulBnb4(x, codes, scales, domain="com.microsoft", **form))
    else:
        graph.output(graph.MatMul(x, graph.weight([size, size], size)))
    options = {} if is_bitsandbytes else {"quantize": "w4", "precision": "f16"}
    onnxc.build(graph.model(), tmp_path / "net.so", gpu="sm_80", weights="external", **options)
    assert (tmp_path / "net.safetensors").stat().st_size < size**2 * 5 / 8


# The candidates are blocks of 16, 32 and 64 queries, first whole and then in four pieces.
@pytest.mark.parametrize(
    ("size", "dtype", "kind", "candidate"),
    [
        (256, np.float16, "sm_80", 3),
        (24, np.float16, "sm_75", 2),
        (40, np.float16, "sm_90", 4),
        (24, np.float32, "sm_60", 3),
        (8, np.float32, "sm_90", 2),
    ],
)
def test_ranges_of_keys(size, dtype, kind, candidate):
    sinks = [None] * 4 + [np.array([-1, 0, 2], dtype)]
    model = grouped(3, 1, size, dtype, sinks, local_window_size=150, softcap=2.0)
    steps = [step(model, *lengths) for lengths in [(23, 0), (1, 6), (2, 200)]]
    check(model, *steps, gpu=kind, candidate=candidate, guard=False)


def test_rows_past_a_sequences_length_are_not_read():
    model = grouped(4, 2, 16, np.float16)
    inputs = step(model, 1, 200, B=2)
    inputs["last"][0] = 17
    expected = onnxruntime(model)(inputs)[0]
    for name in "kv":
        inputs[name][0, :, 18:] = np.nan
    compiled = compile_model(model, gpu="sm_90", dim={"B": 2, "S": 1})
    assert_close(compiled.run(inputs)[0], expected)


@pytest.mark.parametrize("kind", ["halves", "codes"])
def test_a_narrow_cache_is_not_widened_in_memory(kind, tmp_path):
    """A P100 has no tensor cores to take halves."""
    model = grouped(4, 2, 16, np.float16)
    if kind == "codes":
        scales = [None] * 5 + [np.float32([0.03])] * 2
        settings = {"k_quant_type": "PER_TENSOR", "v_quant_type": "PER_TENSOR"}
        model = grouped(4, 2, 16, np.float32, scales, kv_cache_bit_width=8, **settings)
        for value in [*model.graph.input[3:5], *model.graph.output[1:]]:
            value.type.tensor_type.elem_type = onnx.TensorProto.INT8
    options = {"gpu": "sm_60", "dim": {"B": 1, "S": 1}}
    onnxc.build(model, tmp_path / "model.mlir", stop_after="configure", **options)
    kernels = re.findall(r"nn.kernel.*-> (.*) \{", (tmp_path / "model.mlir").read_text())
    assert kernels and not any("x2x?x16xf32" in result for result in kernels)
    check(model, step(model, 1, 150), guard=False, **options)


@pytest.mark.parametrize("is_guarded", [False, True])
def test_spelled_out_in_halves(is_guarded, tmp_path):
    """As PyTorch's exporters write it, with each head of keys repeated for two of queries."""
    graph = ExactGraph()
    q, mask = graph.input([1, 4, 3, 16]), graph.input([1, 1, 3, 73])
    k, v = (
        graph.Concat(graph.input([1, 2, 70, 16]), graph.input([1, 2, 3, 16]), axis=2) for _ in "kv"
    )
    k, v = (
        graph.Reshape(graph.Expand(graph.Unsqueeze(x, [2]), [1, 2, 2, 1, 1]), [1, 4, 73, 16])
        for x in (k, v)
    )
    k = graph.Transpose(k, perm=[0, 1, 3, 2])
    if is_guarded:
        weights = graph.Softmax(graph.Add(graph.MatMul(graph.Mul(q, 0.5), graph.Mul(k, 0.5)), mask))
        weights = graph.Where(graph.IsNaN(weights), 0.0, weights)
    else:
        weights = graph.Softmax(graph.Add(graph.Div(graph.MatMul(q, k), 4.0), mask))
    graph.output(graph.Tanh(graph.MatMul(weights, v)))
    onnxc.build(graph.model(), tmp_path / "model.mlir", stop_after="configure", **SETUPS["f16"])
    text = (tmp_path / "model.mlir").read_text()
    assert re.search(r"nn.attention .*xf16>, tensor<1x2x73x16xf16>, tensor<1x2x73x16xf16>", text)
    graph.check("f16")
