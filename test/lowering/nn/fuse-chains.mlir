// RUN: onnxc-opt %s --cpu-pack-weights --nn-fuse=chain-bytes=65536 | FileCheck %s

// The 128 KiB between the convolution and the pool never reach memory.
// CHECK-LABEL: @large
// CHECK: nn.conv
// CHECK-NOT: nn.kernel
// CHECK: nn.pool
!wide = tensor<1x32x32x32xf32>
func.func @large(%x: tensor<1x32x32x8xf32>, %w: tensor<1x1x8x32xf32>) -> tensor<1x16x16x32xf32> {
  %0 = nn.conv %x, %w low <0, 0> {window = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (tensor<1x32x32x8xf32>, tensor<1x1x8x32xf32>) -> !wide
  %1 = nn.map tanh(%0) : (!wide) -> !wide
  %2 = nn.pool max(%1) low <0, 0> {window = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>} : (!wide) -> tensor<1x16x16x32xf32>
  return %2 : tensor<1x16x16x32xf32>
}

// This input is as large as the result, and would be read again for each tile of channels.
// CHECK-LABEL: @no_wider
// CHECK: nn.conv
// CHECK: nn.kernel
// CHECK: nn.pool
func.func @no_wider(%x: !wide, %w: tensor<1x1x32x32xf32>) -> tensor<1x16x16x32xf32> {
  %0 = nn.conv %x, %w low <0, 0> {window = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!wide, tensor<1x1x32x32xf32>) -> !wide
  %1 = nn.pool max(%0) low <0, 0> {window = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>} : (!wide) -> tensor<1x16x16x32xf32>
  return %1 : tensor<1x16x16x32xf32>
}
