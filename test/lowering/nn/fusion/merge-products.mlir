// RUN: onnxc-opt %s --nn-merge-products | FileCheck %s

!x = tensor<4x8xf32>
!a = tensor<4x2xf32>
!b = tensor<4x3xf32>

// The biases are joined too. What differs is done to each part.
// CHECK-LABEL: @with_biases
// CHECK: %[[ALL:.*]] = nn.matmul %arg0, {{.*}} -> tensor<4x5xf32>
// CHECK: nn.constant dense<{{.*}}3.0{{.*}}3.0{{.*}}4.0{{.*}}4.0{{.*}}4.0
// CHECK: %[[BIASED:.*]] = nn.map add(%[[ALL]],
// CHECK: %[[FIRST:.*]] = nn.slice %[[BIASED]] from <0, 0>
// CHECK: %[[SECOND:.*]] = nn.slice %[[BIASED]] from <0, 2>
// CHECK-NOT: nn.matmul
// CHECK: nn.map exp(%[[FIRST]])
// CHECK: nn.map tanh(%[[SECOND]])
func.func @with_biases(%x: !x) -> (!a, !b) {
  %w0 = nn.constant dense<1.0> : tensor<8x2xf32>
  %0 = nn.matmul %x, %w0 : (!x, tensor<8x2xf32>) -> !a
  %b0 = nn.constant dense<3.0> : tensor<1x2xf32>
  %1 = nn.broadcast %b0 : (tensor<1x2xf32>) -> !a
  %2 = nn.map add(%0, %1) : (!a, !a) -> !a
  %3 = nn.map exp(%2) : (!a) -> !a
  %w1 = nn.constant dense<2.0> : tensor<8x3xf32>
  %4 = nn.matmul %x, %w1 : (!x, tensor<8x3xf32>) -> !b
  %b1 = nn.constant dense<4.0> : tensor<1x1xf32>
  %5 = nn.broadcast %b1 : (tensor<1x1xf32>) -> !b
  %6 = nn.map add(%4, %5) : (!b, !b) -> !b
  %7 = nn.map tanh(%6) : (!b) -> !b
  return %3, %7 : !a, !b
}

// Joining weights at run time would cost more than it saves.
// CHECK-LABEL: @not_constant
// CHECK-COUNT-2: nn.matmul
func.func @not_constant(%x: !x, %w0: tensor<8x2xf32>, %w1: tensor<8x3xf32>) -> (!a, !b) {
  %0 = nn.matmul %x, %w0 : (!x, tensor<8x2xf32>) -> !a
  %1 = nn.matmul %x, %w1 : (!x, tensor<8x3xf32>) -> !b
  return %0, %1 : !a, !b
}

// CHECK-LABEL: @one_bias
// CHECK: nn.constant dense<{{.*}}-0.0{{.*}}-0.0{{.*}}4.0{{.*}}4.0{{.*}}4.0
// CHECK: %[[BIASED:.*]] = nn.map add
// CHECK-COUNT-2: nn.slice %[[BIASED]]
// CHECK-NEXT: return
func.func @one_bias(%x: !x) -> (!a, !b) {
  %w0 = nn.constant dense<1.0> : tensor<8x2xf32>
  %0 = nn.matmul %x, %w0 : (!x, tensor<8x2xf32>) -> !a
  %w1 = nn.constant dense<2.0> : tensor<8x3xf32>
  %1 = nn.matmul %x, %w1 : (!x, tensor<8x3xf32>) -> !b
  %b1 = nn.constant dense<4.0> : tensor<1x1xf32>
  %2 = nn.broadcast %b1 : (tensor<1x1xf32>) -> !b
  %3 = nn.map add(%1, %2) : (!b, !b) -> !b
  return %0, %3 : !a, !b
}

// Products of constants are left to be folded.
// CHECK-LABEL: @constant_input
// CHECK-COUNT-2: nn.matmul
func.func @constant_input() -> (!a, !b) {
  %x = nn.constant dense<5.0> : !x
  %w0 = nn.constant dense<1.0> : tensor<8x2xf32>
  %0 = nn.matmul %x, %w0 : (!x, tensor<8x2xf32>) -> !a
  %w1 = nn.constant dense<2.0> : tensor<8x3xf32>
  %1 = nn.matmul %x, %w1 : (!x, tensor<8x3xf32>) -> !b
  return %0, %1 : !a, !b
}
