"""Operators that the user supplies in C."""

import pytest

from harness import build_program, parse, run_onnxc, run_program
from harness.export import export

MODEL = """<ir_version: 8, opset_import: ["" : 17, "my.ops" : 1]>
g (float[N,2] x) => (float[N,2] y, int64[N] signs) {
    a = Neg(x)
    b, signs = my.ops.Scale<by = 2.5, tag = "t">(a, "", a)
    y = Neg(b)
}"""

PROGRAM = r"""
#include "check.h"
#include "net.h"
#include <string.h>

int32_t onnxc_op_my_ops_Scale(const onnxc_tensor *inputs, size_t input_count,
                              const onnxc_tensor *outputs, size_t output_count,
                              const char *attributes) {
  const float *x = inputs[0].data;
  float *y = outputs[0].data;
  int64_t *signs = outputs[1].data;
  CHECK(input_count == 3 && inputs[1].type == ONNXC_TYPE_NONE && output_count == 2);
  CHECK(inputs[0].type == ONNXC_TYPE_FLOAT && inputs[0].rank == 2);
  CHECK(outputs[1].type == ONNXC_TYPE_INT64 && outputs[1].shape[0] == inputs[0].shape[0]);
  CHECK(strcmp(attributes, "{\"by\":2.5,\"tag\":\"t\"}") == 0);
  for (int64_t i = 0; i < inputs[0].shape[0] * 2; ++i) {
    y[i] = x[i] * 2.5f;
    signs[i / 2] = x[i] < 0;
  }
  return inputs[0].shape[0] == 1;
}

int main(void) {
  const float x[] = {1, 2, 3, -4};
  float y[4];
  int64_t signs[2];
  net_dims dims = {2};
  CHECK(net_run(NULL, &dims, x, y, signs) == ONNXC_OK);
  CHECK(y[0] == 2.5f && y[3] == -10 && signs[0] == 1 && signs[1] == 0);
  dims.N = 1;
  CHECK(net_run(NULL, &dims, x, y, signs) == ONNXC_EXTERN_FAILED);
  return 0;
}
"""


@pytest.mark.parametrize("output", ["net.o", "net.c"])
def test_an_unknown_operator_becomes_a_call(tmp_path, output):
    (tmp_path / "net.onnxtxt").write_text(MODEL)
    (tmp_path / "app.c").write_text(PROGRAM)
    assert "--extern-op" in run_onnxc("net.onnxtxt", "-o", "net.o", cwd=tmp_path, status=1).stderr
    run_onnxc("net.onnxtxt", "-o", output, "--extern-op", "my.ops.Scale", cwd=tmp_path)
    run_program(build_program(tmp_path, "app.c", output))


def test_a_standard_operator_has_its_declared_output_too():
    model = parse("(float[2, 3] x) => (float[3, 2] y) { y = Transpose(x) }")
    assert export(model, extern_op=["Transpose"]).graph.output == model.graph.output
