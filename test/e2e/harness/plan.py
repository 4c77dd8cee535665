"""Runs a model by its launch plan, knowing nothing but what docs/launch-plan.md says."""

import collections
import json
import operator
from ctypes import c_void_p

import numpy as np
from onnx import TensorProto, helper

OPERATORS = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul},
    **{"&": operator.and_, "|": operator.or_, "^": operator.xor},
    **{"<<": operator.lshift, ">>": operator.rshift},
    **{"==": operator.eq, "!=": operator.ne, "<": operator.lt, "<=": operator.le},
    **{"floordiv": operator.floordiv, "mod": operator.mod, "min": min, "max": max},
    "select": lambda condition, a, b: a if condition else b,
}


class PlanError(Exception):
    """Its argument is an onnxc_status."""


class Runner:
    def __init__(self, driver, path):
        self.driver, self.plan = driver, json.loads(path.read_text())
        assert self.plan["version"] == 1
        ptx = path.with_suffix(".ptx").read_bytes()
        self.module = driver.make("cuModuleLoadDataEx", ptx, 0, None, None)
        self.kernels = {kernel["name"]: kernel for kernel in self.plan["kernels"]}
        weights = self.plan["weights"]
        stored = np.fromfile(path.parent / weights["file"], np.uint8, offset=weights["offset"])
        self.weights = self.place(stored[: weights["bytes"]].tobytes())

    def close(self):
        self.driver.cuModuleUnload(self.module)

    def place(self, data):
        return self.driver.upload(np.frombuffer(data or b"\0", np.uint8)).value

    def fetch(self, address, size):
        return self.driver.download(c_void_p(address), np.empty(size, np.uint8)).tobytes()

    def value(self, expression):
        if isinstance(expression, list):
            return int(OPERATORS[expression[0]](*map(self.value, expression[1:])))
        return self.variables[expression] if isinstance(expression, str) else expression

    def run(self, inputs, dims):
        """`dims` has the extents by name."""
        variables = self.variables = collections.defaultdict(int, weights=self.weights)
        self.blocks = {}
        for i, dim in enumerate(self.plan["dims"]):
            variables[f"dim{i}"] = dims[dim["name"]]
        assert all(self.value(margin) >= 0 for margin in self.plan["requires"])
        for i, port in enumerate(self.plan["inputs"]):
            variables[f"input{i}"] = self.place(inputs[port["name"]].tobytes())
        for name, size in (("workspace", self.plan["workspace_bytes"]), ("seed", 8), ("status", 4)):
            variables[name] = self.place(bytes(self.value(size)))
        self.outputs = [None] * len(self.plan["outputs"])
        for i, port in enumerate(self.plan["outputs"]):
            if "shape" in port:
                self.do_output({**port, "index": i, "to": f"output{i}"})
        self.follow(self.plan["steps"])
        self.check_status()
        return [self.result(*output) for output in self.outputs]

    def result(self, port, address, size, shape):
        dtype = helper.tensor_dtype_to_np_dtype(TensorProto.DataType.Value(port["type"].upper()))
        return np.frombuffer(self.fetch(address, size), dtype).reshape(shape)

    def check_status(self):
        if status := int.from_bytes(self.fetch(self.variables["status"], 4), "little"):
            raise PlanError(status)

    def follow(self, steps):
        for step in steps:
            getattr(self, f"do_{step['op']}")(step)

    def do_launch(self, step):
        kernel, blocks = self.kernels[step["kernel"]], self.value(step["blocks"])
        function = self.driver.make("cuModuleGetFunction", self.module, kernel["name"].encode())
        self.driver.cuFuncSetAttribute(function, 8, kernel["shared_bytes"])
        arguments = [c_void_p(self.value(pointer)) for pointer in step["pointers"]]
        arguments += map(self.value, step["integers"])
        sizes = {key: kernel[key] for key in ("threads", "shared_bytes")}
        if blocks > 0:
            self.driver.launch(function, arguments, blocks=blocks, **sizes)

    def write(self, address, data):
        self.driver.cuMemcpyHtoDAsync_v2(c_void_p(address), data, c_void_p(len(data)), None)

    def do_copy(self, step):
        data = self.fetch(self.value(step["source"]), self.value(step["bytes"]))
        self.write(self.value(step["target"]), data)

    def do_set(self, step):
        self.variables[step["to"]] = self.value(step["value"])

    def do_read(self, step):
        self.check_status()
        data = self.fetch(self.value(step["source"]), step["bytes"])
        self.variables[step["to"]] = int.from_bytes(data, "little", signed=True)

    def do_check(self, step):
        if not self.value(step["condition"]):
            raise PlanError(step["status"])

    def do_if(self, step):
        self.follow(step["then" if self.value(step["condition"]) else "else"])

    def do_loop(self, step):
        self.follow(step["before"])
        while self.value(step["condition"]):
            self.follow(step["body"] + step["before"])

    def do_reserve(self, step):
        address, size = self.blocks.get(step["block"], (0, -1))
        if (wanted := self.value(step["bytes"])) > size:
            kept = self.fetch(address, size) if step["keep"] and address else b""
            address = self.place(kept.ljust(wanted, b"\0"))
            self.blocks[step["block"]] = address, wanted
        self.variables[step["to"]] = address

    def do_output(self, step):
        size, index = self.value(step["bytes"]), step["index"]
        address = self.variables[step["to"]] = self.place(bytes(size))
        shape = list(map(self.value, step["shape"]))
        self.outputs[index] = self.plan["outputs"][index], address, size, shape
