"""Builds models and their inputs."""

import functools
import math

import numpy as np
import onnx
from onnx import helper, numpy_helper

DEFAULT_OPSET = 21
OTHER_OPSETS = {"ai.onnx.ml": 3, "com.microsoft": 1}


def _finish(graph, opset):
    domains = {node.domain for node in graph.node} - {""}
    opsets = [helper.make_opsetid("", opset)]
    opsets += [helper.make_opsetid(d, OTHER_OPSETS.get(d, 1)) for d in sorted(domains)]
    ir_version = max(7, helper.find_min_ir_version_for(opsets, ignore_unknown=True))
    return helper.make_model(graph, opset_imports=opsets, ir_version=ir_version)


def parse(text, opset=DEFAULT_OPSET, **constants):
    """A model from ONNX text: a whole model, or a graph that may leave out its name.

    Keyword arguments become initializers.
    """
    text = text.strip()
    if text.startswith("<"):
        model = onnx.parser.parse_model(text)
    else:
        model = _finish(onnx.parser.parse_graph("g " * text.startswith("(") + text), opset)
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(_as_array(value), name))
    return model


def _as_array(value):
    """Python floats mean float32, and ints int64."""
    array = np.asarray(value)
    is_python_float = array.dtype == np.float64 and not isinstance(value, np.ndarray | np.generic)
    return array.astype(np.float32) if is_python_float else array


class Graph:
    """Builds a model node by node: `y = graph.Conv(x, graph.weight(shape), pads=[1] * 4)`.

    Values are names. An operand of another kind becomes a constant, and None is left out.
    An operator also takes `outputs=COUNT` and `domain=NAME`.
    """

    def __init__(self, opset=DEFAULT_OPSET, seed=0):
        self.opset = opset
        self.rng = np.random.default_rng(seed)
        self.proto = helper.make_graph([], "g", [], [])

    def input(self, shape, dtype=np.float32, name=None):
        """An extent is a number, or the name of a dynamic one."""
        name = name or f"x{len(self.proto.input)}"
        element = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        extents = [e if e is None or isinstance(e, str) else int(e) for e in shape]
        self.proto.input.append(helper.make_tensor_value_info(name, element, extents))
        return name

    def constant(self, value):
        name = f"c{len(self.proto.initializer)}"
        self.proto.initializer.append(numpy_helper.from_array(_as_array(value), name))
        return name

    def weight(self, shape, fan_in=1):
        """A random constant, scaled so that a sum of `fan_in` products stays near 1."""
        return self.constant(random_array(self.rng, shape) / np.float32(math.sqrt(fan_in)))

    def node(self, op_type, *operands, outputs=1, **attributes):
        inputs = [
            x if isinstance(x, str) else "" if x is None else self.constant(x) for x in operands
        ]
        name = f"{op_type}_{len(self.proto.node)}"
        results = [name] if outputs == 1 else [f"{name}_{i}" for i in range(outputs)]
        self.proto.node.append(helper.make_node(op_type, inputs, results, name, **attributes))
        return name if outputs == 1 else results

    def __getattr__(self, op_type):
        if not op_type[0].isupper():
            raise AttributeError(op_type)
        return functools.partial(self.node, op_type)

    def output(self, *values):
        self.proto.output.extend(map(helper.make_empty_tensor_value_info, values))

    def model(self):
        """Outputs get the types that ONNX infers."""
        model = onnx.shape_inference.infer_shapes(_finish(self.proto, self.opset))
        del model.graph.value_info[:]
        return model


def random_array(rng, shape, dtype=np.float32):
    dtype = np.dtype(dtype)
    if dtype == np.bool_:
        return np.asarray(rng.random(shape) < 0.5)
    if "int" in dtype.name:
        return np.asarray(rng.integers(0 if dtype.name[0] == "u" else -9, 10, shape)).astype(dtype)
    return np.asarray(rng.standard_normal(shape)).astype(dtype)


def random_inputs(model, dims=None, seed=0):
    """Seeded values for a model's inputs. `dims` gives the named extents."""
    rng = np.random.default_rng(seed)
    constants = {tensor.name for tensor in model.graph.initializer}
    inputs = {}
    for value in model.graph.input:
        if value.name not in constants:
            tensor = value.type.tensor_type
            shape = [dims[d.dim_param] if d.dim_param else d.dim_value for d in tensor.shape.dim]
            dtype = helper.tensor_dtype_to_np_dtype(tensor.elem_type)
            inputs[value.name] = random_array(rng, shape, dtype)
    return inputs
