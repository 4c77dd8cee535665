// RUN: onnxc-opt %s --split-input-file --verify-diagnostics

func.func @main() {
  // expected-error @+1 {{names no function}}
  schedule.launch @missing() symbols <> items <1> cycles <1>
  return
}

// -----

func.func private @kernel(index, index, index)

func.func @main(%x: !kernel.ptr) {
  // expected-error @+1 {{needs a callee with 5 arguments}}
  schedule.launch @kernel(%x) symbols <n> items <1> cycles <1>
  return
}
