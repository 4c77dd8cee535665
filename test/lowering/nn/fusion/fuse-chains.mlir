// RUN: onnxc-opt %s --cpu-pack-weights --nn-fold-constants --cpu-fuse | FileCheck %s

// The 512 KiB between the convolution and the pool never reach memory.
// CHECK-LABEL: @large
// CHECK: nn.conv
// CHECK-NOT: nn.kernel
// CHECK: nn.pool
!wide = tensor<1x64x64x32xf32>
func.func @large(%x: tensor<1x64x64x8xf32>, %w: tensor<1x1x8x32xf32>) -> tensor<1x32x32x32xf32> {
  %0 = nn.conv %x, %w low <0, 0> {window = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (tensor<1x64x64x8xf32>, tensor<1x1x8x32xf32>) -> !wide
  %1 = nn.map tanh(%0) : (!wide) -> !wide
  %2 = nn.pool max(%1) low <0, 0> {window = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>} : (!wide) -> tensor<1x32x32x32xf32>
  return %2 : tensor<1x32x32x32xf32>
}

// This input is as large as the result, and would be read again for each tile of channels.
// CHECK-LABEL: @no_wider
// CHECK: nn.conv
// CHECK: nn.kernel
// CHECK: nn.pool
func.func @no_wider(%x: !wide, %w: tensor<1x1x32x32xf32>) -> tensor<1x32x32x32xf32> {
  %0 = nn.conv %x, %w low <0, 0> {window = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!wide, tensor<1x1x32x32xf32>) -> !wide
  %1 = nn.pool max(%0) low <0, 0> {window = array<i64: 2, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>} : (!wide) -> tensor<1x32x32x32xf32>
  return %1 : tensor<1x32x32x32xf32>
}

// Small layers over many rows are one chain.
// CHECK-LABEL: @small_layers
// CHECK: nn.matmul
// CHECK-NEXT: nn.map tanh
// CHECK-NEXT: nn.matmul
// CHECK-NEXT: nn.softmax
!rows = tensor<?x16xf32, #nn.shape<n, 16>>
func.func @small_layers(%x: !rows) -> !rows {
  %w = nn.constant dense<0.5> : tensor<16x16xf32>
  %0 = nn.matmul %x, %w : (!rows, tensor<16x16xf32>) -> !rows
  %1 = nn.map tanh(%0) : (!rows) -> !rows
  %2 = nn.matmul %1, %w : (!rows, tensor<16x16xf32>) -> !rows
  %3 = nn.softmax %2 : (!rows) -> !rows
  return %3 : !rows
}

// CHECK-LABEL: @attention
// CHECK: nn.matmul
// CHECK-NEXT: nn.map add
// CHECK-NEXT: nn.softmax
// CHECK-NOT: nn.kernel
// CHECK: nn.matmul
!m = tensor<32x32xf32>
func.func @attention(%q: !m, %k: !m, %v: !m, %mask: !m) -> !m {
  %0 = nn.matmul %q, %k : (!m, !m) -> !m
  %1 = nn.map add(%0, %mask) : (!m, !m) -> !m
  %2 = nn.softmax %1 : (!m) -> !m
  %3 = nn.matmul %2, %v : (!m, !m) -> !m
  return %3 : !m
}

// A residual is stored by the kernel that normalizes it.
// CHECK-LABEL: @residual_and_norm
// CHECK-NEXT: nn.kernel
// CHECK: %[[SUM:.*]] = nn.map add
// CHECK-NEXT: %[[NORM:.*]] = nn.normalize
// CHECK-NEXT: nn.yield %[[NORM]], %[[SUM]]
func.func @residual_and_norm(%x: !m, %y: !m) -> (!m, !m) {
  %0 = nn.map add(%x, %y) : (!m, !m) -> !m
  %1 = nn.normalize %0 {epsilon = 1.0e-5 : f64} : (!m) -> !m
  return %0, %1 : !m, !m
}

// The first product has two users. The earlier joins its kernel, which then stores both values.
// CHECK-LABEL: @two_users
// CHECK: nn.matmul
// CHECK-NEXT: nn.map exp
// CHECK-NEXT: nn.yield %{{.*}}, %{{.*}}
// CHECK: nn.matmul
// CHECK-NEXT: nn.map mul
func.func @two_users(%x: !m) -> !m {
  %0 = nn.matmul %x, %x : (!m, !m) -> !m
  %1 = nn.map exp(%0) : (!m) -> !m
  %2 = nn.matmul %1, %x : (!m, !m) -> !m
  %3 = nn.map mul(%2, %0) : (!m, !m) -> !m
  return %3 : !m
}
