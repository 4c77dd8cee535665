// RUN: onnxc-opt %s --gpu-narrow-products | FileCheck %s
// RUN: onnxc-opt %s --set-target=gpu=sm_60 --gpu-narrow-products | FileCheck %s --check-prefix=PASCAL

// PASCAL-NOT: nn.matmul {{.*}}f16

!h = tensor<8x8xf16>
!f = tensor<8x8xf32>

// The views between the cast and the product are taken of the halves.
// CHECK-LABEL: @through_views
// CHECK: %[[TRANSPOSED:.*]] = nn.transpose %arg1 [1, 0] : (tensor<8x8xf16>)
// CHECK: nn.matmul %arg0, %[[TRANSPOSED]] : (tensor<8x8xf16>, tensor<8x8xf16>) -> tensor<8x8xf32>
func.func @through_views(%a: !h, %b: !h) -> !f {
  %0 = nn.map cast(%a) : (!h) -> !f
  %1 = nn.map cast(%b) : (!h) -> !f
  %2 = nn.transpose %1 [1, 0] : (!f) -> !f
  %3 = nn.matmul %0, %2 : (!f, !f) -> !f
  return %3 : !f
}

// A half holds 0.5 but not 0.1.
// CHECK-LABEL: @constants
// CHECK: nn.matmul {{.*}} : (tensor<8x8xf16>, tensor<8x8xf16>)
// CHECK: nn.matmul {{.*}} : (tensor<8x8xf32>, tensor<8x8xf32>)
func.func @constants(%a: !h) -> (!f, !f) {
  %0 = nn.map cast(%a) : (!h) -> !f
  %exact = nn.constant dense<0.5> : !f
  %inexact = nn.constant dense<0.1> : !f
  %1 = nn.matmul %0, %exact : (!f, !f) -> !f
  %2 = nn.matmul %0, %inexact : (!f, !f) -> !f
  return %1, %2 : !f, !f
}

// CHECK-LABEL: @scaled_operand
// CHECK: %[[PRODUCT:.*]] = nn.matmul %arg0, %arg0
// CHECK: nn.constant dense<2.500000e-01>
// CHECK: nn.map mul(%[[PRODUCT]],
func.func @scaled_operand(%a: !h) -> !f {
  %0 = nn.map cast(%a) : (!h) -> !f
  %four = nn.constant dense<4.0> : !f
  %1 = nn.map div(%0, %four) : (!f, !f) -> !f
  %2 = nn.map cast(%1) : (!f) -> !h
  %3 = nn.map cast(%2) : (!h) -> !f
  %4 = nn.matmul %3, %0 : (!f, !f) -> !f
  return %4 : !f
}
