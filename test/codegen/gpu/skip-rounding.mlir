// RUN: onnxc-opt %s --nn-fuse --gpu-skip-rounding | FileCheck %s

// Only the rounding of what is stored remains.
// CHECK: nn.kernel
// CHECK: %[[EXP:.*]] = nn.map exp
// CHECK-NEXT: %[[FLAT:.*]] = nn.reshape %[[EXP]] : (tensor<2x4xf32>) -> tensor<8xf32>
// CHECK-NEXT: %[[ROOT:.*]] = nn.map sqrt(%[[FLAT]])
// CHECK-NEXT: nn.map cast(%[[ROOT]])
func.func @main(%x: tensor<2x4xf32>) -> tensor<8xf16> {
  %0 = nn.map exp(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %1 = nn.map cast(%0) : (tensor<2x4xf32>) -> tensor<2x4xf16>
  %2 = nn.reshape %1 : (tensor<2x4xf16>) -> tensor<8xf16>
  %3 = nn.map cast(%2) : (tensor<8xf16>) -> tensor<8xf32>
  %4 = nn.map sqrt(%3) : (tensor<8xf32>) -> tensor<8xf32>
  %5 = nn.map cast(%4) : (tensor<8xf32>) -> tensor<8xf16>
  return %5 : tensor<8xf16>
}
