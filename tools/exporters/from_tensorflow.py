"""Exports TensorFlow's and Keras's programs: `python -m exporters.from_tensorflow FOLDER`."""

import inspect
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf
import tf2onnx

from exporters.cases import Export, Feed, update_cases
from exporters.inputs import INPUTS, Program, feeds_for, inputs_of
from exporters.programs import tensorflow_functions, tensorflow_keras


def signature(example: Feed) -> list[Any]:
    return [
        tf.TensorSpec(
            [None if isinstance(e, str) else e for e in INPUTS[name].shape], x.dtype, name
        )
        for name, x in example.items()
    ]


def write_function(program: Program, path: Path) -> list[Feed]:
    feeds = feeds_for(inputs_of(program))
    tf2onnx.convert.from_function(tf.function(program), signature(feeds[0]), output_path=path)
    return feeds


def write_keras(program: Program, path: Path) -> list[Feed]:
    feeds = feeds_for(inputs_of(program))
    specs = signature(feeds[0])
    keras.utils.set_random_seed(0)
    inputs = [keras.Input(batch_shape=x.shape, dtype=x.dtype.name, name=x.name) for x in specs]
    model = keras.Model(inputs, program(*inputs))
    call = tf.function(lambda *values: model(list(values)))
    tf2onnx.convert.from_function(call, specs, output_path=path)
    return feeds


def exports() -> Iterator[Export]:
    for exporter, programs, write in [
        ("function", tensorflow_functions.PROGRAMS, write_function),
        ("keras", tensorflow_keras.PROGRAMS, write_keras),
    ]:
        for name, program in programs.items():
            yield Export(f"{name}.{exporter}", inspect.getsource(program), partial(write, program))


if __name__ == "__main__":
    update_cases(Path(sys.argv[1]), exports())
