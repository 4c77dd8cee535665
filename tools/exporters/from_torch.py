"""Exports PyTorch's programs: `python -m exporters.from_torch FOLDER`."""

import inspect
import itertools
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import torch

from exporters.cases import Export, Feed, update_cases
from exporters.inputs import INPUTS, Program, feeds_for, inputs_of
from exporters.programs import torch_control_flow, torch_layers, torch_networks, torch_tensors

# The options of `torch.onnx.export`, by the name that a case gets from them.
EXPORTERS: dict[str, dict[str, Any]] = {
    "torchscript": {"dynamo": False},
    "dynamo": {"dynamo": True},
    # Many published files have fixed shapes and opset 11, where much is spelled out.
    "static": {"dynamo": False, "opset_version": 11},
    # From here on, attention and norms are single operators.
    "opset23": {"dynamo": True, "opset_version": 23},
}
TABLES = [
    (torch_networks.PROGRAMS, ["torchscript"]),
    (torch_control_flow.SCRIPTED, ["torchscript", "static"]),
    (torch_control_flow.HIGHER_ORDER, ["dynamo"]),
    (torch_tensors.PROGRAMS | torch_layers.PROGRAMS, ["torchscript", "static", "dynamo"]),
    (torch_layers.NORMS | torch_layers.ATTENTION, ["opset23"]),
]


class Wrapper(torch.nn.Module):
    """Owns the layers that a program has as defaults, so that they are exported with it."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        defaults = program.__defaults__ or ()
        self.layers = torch.nn.ModuleList(x for x in defaults if isinstance(x, torch.nn.Module))
        is_scripted = program in torch_control_flow.SCRIPTED.values()
        self.program = torch.jit.script(program) if is_scripted else program

    def forward(self, *inputs: Any) -> Any:
        return self.program(*inputs)


def write(program: Program, exporter: str, path: Path) -> list[Feed]:
    names = inputs_of(program)
    feeds, options = feeds_for(names), EXPORTERS[exporter]
    axes = {name: INPUTS[name].dynamic_axes() for name in names}
    if exporter == "static":
        feeds = feeds[:1]
    elif options["dynamo"]:
        options = options | {"dynamic_shapes": (tuple(axes.values()),), "external_data": False}
    else:
        options = options | {"dynamic_axes": axes}
    example = tuple(map(torch.tensor, feeds[0].values()))
    with torch.no_grad():
        torch.onnx.export(Wrapper(program).eval(), example, path, input_names=names, **options)
    return feeds


def exports() -> Iterator[Export]:
    for programs, exporters in TABLES:
        for exporter, (name, program) in itertools.product(exporters, programs.items()):
            source = inspect.getsource(program)
            yield Export(f"{name}.{exporter}", source, partial(write, program, exporter))


if __name__ == "__main__":
    update_cases(Path(sys.argv[1]), exports())
