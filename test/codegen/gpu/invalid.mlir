// RUN: onnxc-opt %s --split-input-file --verify-diagnostics --gpu-configure
// RUN: echo 'func.func @main(%%x: tensor<4xf32>) -> tensor<4xf32> { \
// RUN:   %%0 = nn.map exp(%%x) : (tensor<4xf32>) -> tensor<4xf32> return %%0 : tensor<4xf32> }' \
// RUN:   | not onnxc-opt --nn-fuse --gpu-generate-kernels 2>&1 | FileCheck %s

// CHECK: 'nn.kernel' op is not configured for a GPU

// expected-error @below {{sizes must be positive, and indices not negative}}
#config = #gpu.config<algorithm = window, run = 0>

// -----

// expected-error @below {{48 is not a power of two}}
#config = #gpu.config<algorithm = rows, team = 48>

// -----

// expected-error @below {{a copy would overwrite the stage that is in use}}
#config = #gpu.config<algorithm = tiles, stages = 3, lookahead = 3>

// -----

// Its weights have not been packed.
!t = tensor<8x8xf32>
func.func @main(%x: !t) -> !t {
  %0 = nn.kernel(%x) : (!t) -> !t {
  ^bb0(%a: !t):
    // expected-error @below {{has no configuration for sm_80}}
    %1 = nn.matmul %a, %a : (!t, !t) -> !t
    nn.yield %1 : !t
  }
  return %0 : !t
}
