"""The ONNX file's metadata, in the header, the descriptor, Python and an ES module."""

import onnx
import pytest

import onnxc
from harness import build_program, compile_model, parse, run_program

ALPHABET = "\n".join(map(chr, range(0x4E00, 0x5600)))
METADATA = {
    "character": ALPHABET,
    "count": "",
    "a b": '*/ "??/ \\ \0 end',
    "a-b": "second",
    "__proto__": "\ufeffé",
}

PROGRAM = r"""
#include "check.h"
#include "net.h"
#include <stdio.h>
#include <string.h>

int main(void) {
  const onnxc_model *model = net_model();
  CHECK(NET_METADATA_COUNT == 2 && !strcmp(NET_METADATA_COUNT_2, ""));
  CHECK(!strcmp(NET_METADATA_A_B_2, "second"));
  CHECK(model->metadata_count == 5 && !strcmp(model->metadata[2].data, "a b"));
  CHECK(model->metadata[3].length == sizeof NET_METADATA_A_B - 1);
  CHECK(!memcmp(model->metadata[3].data, NET_METADATA_A_B, sizeof NET_METADATA_A_B));
  return fputs(model->metadata[7].data, stdout) < 0;
}
"""


def described():
    """Its input's macros take the name that the entry `count` would have."""
    model = parse("(float[2] metadata) => (float[2] y) { y = Neg(metadata) }")
    onnx.helper.set_model_props(model, METADATA)
    return model


@pytest.mark.parametrize("output", ["net.o", "net.c"])
def test_in_c(output, tmp_path):
    onnxc.build(described(), tmp_path / output, portable=output == "net.c")
    (tmp_path / "app.c").write_text(PROGRAM)
    assert run_program(build_program(tmp_path, "app.c", output)).stdout == ALPHABET


@pytest.mark.parametrize("options", [{}, {"node": True}], ids=["python", "node"])
def test_in_a_loader(options):
    assert compile_model(described(), **options).metadata == METADATA


def test_none():
    assert onnxc.compile(parse("(float[2] x) => (float[2] y) { y = Neg(x) }")).metadata == {}
