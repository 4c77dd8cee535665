// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=znver3" --cpu-configure --nn-fold-constants --cpu-pair-products | FileCheck %s
// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=x86-64-v3,x86-64-v4" --cpu-configure --nn-fold-constants --cpu-pair-products | FileCheck %s --check-prefix=LEVELS
// RUN: onnxc-opt %s --set-target="triple=x86_64-linux-gnu cpu=icelake-server" --cpu-configure --nn-fold-constants --cpu-pair-products | FileCheck %s --check-prefix=INTEL

// INTEL-NOT: paired

// A column of 256 halves is 8 long. Several levels keep panels of one register.
// CHECK-LABEL: @large
// CHECK: %[[SUMS:.*]] = nn.matmul {{.*}} {paired, tile = array<i64: 4, 16, 16>} : (tensor<40x256xf32>, tensor<13x256x16xf32>)
// CHECK: nn.constant dense<8.000000e+00>
// CHECK: nn.map mul(%[[SUMS]],
// LEVELS-LABEL: @large
// LEVELS: nn.matmul {{.*}} {paired, tile = array<i64: 10, 32, 16>}
func.func @large(%x: tensor<40x256xf32>) -> tensor<40x200xf32> {
  %w = nn.constant dense<0.5> : tensor<256x200xf32>
  %0 = nn.matmul %x, %w : (tensor<40x256xf32>, tensor<256x200xf32>) -> tensor<40x200xf32>
  return %0 : tensor<40x200xf32>
}

// CHECK-LABEL: @few_rows
// CHECK-NOT: paired
func.func @few_rows(%x: tensor<9x256xf32>) -> tensor<9x200xf32> {
  %w = nn.constant dense<0.5> : tensor<256x200xf32>
  %0 = nn.matmul %x, %w : (tensor<9x256xf32>, tensor<256x200xf32>) -> tensor<9x200xf32>
  return %0 : tensor<9x200xf32>
}

// CHECK-LABEL: @not_finite
// CHECK-NOT: paired
func.func @not_finite(%x: tensor<40x256xf32>) -> tensor<40x200xf32> {
  %w = nn.constant dense<0x7F800000> : tensor<256x200xf32>
  %0 = nn.matmul %x, %w : (tensor<40x256xf32>, tensor<256x200xf32>) -> tensor<40x200xf32>
  return %0 : tensor<40x200xf32>
}
