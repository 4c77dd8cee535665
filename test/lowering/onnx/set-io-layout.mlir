// RUN: onnxc-opt %s --set-io-layout | FileCheck %s --check-prefix NHWC
// RUN: onnxc-opt %s --set-io-layout=nhwc=false | FileCheck %s --check-prefix NCHW

!t = !onnx.value

// The first input is NCHW. The second, and the output, are NHWC already.
// NHWC: @main(%[[A:.*]]: tensor<1x4x5x3xf32>, %{{.*}}: tensor<1x4x5x3xf32>, %{{.*}}: tensor<5xf32>)
// NHWC-NEXT: "onnx.Transpose"(%[[A]]) {perm = array<i64: 0, 3, 1, 2>}
// NHWC-NOT: onnx.If
// NCHW: @main(%{{.*}}: tensor<1x3x4x5xf32>, %[[B:.*]]: tensor<1x3x4x5xf32>, %{{.*}}: tensor<5xf32>)
// NCHW-NEXT: "onnx.Transpose"(%[[B]]) {perm = array<i64: 0, 2, 3, 1>}
// NCHW: onnx.If
// NCHW-NEXT: perm = array<i64: 0, 3, 1, 2>
func.func @main(%a: tensor<1x3x4x5xf32>, %b: tensor<1x4x5x3xf32>, %c: tensor<5xf32>) -> !t {
  %0 = "onnx.Relu"(%b) : (tensor<1x4x5x3xf32>) -> !t
  %1 = "onnx.Transpose"(%0) {perm = array<i64: 0, 3, 1, 2>} : (!t) -> !t
  %2 = "onnx.Sum"(%a, %1, %c) : (tensor<1x3x4x5xf32>, !t, tensor<5xf32>) -> !t
  %3 = "onnx.Transpose"(%2) {perm = array<i64: 0, 2, 3, 1>} : (!t) -> !t
  return %3 : !t
}
