// RUN: onnxc-opt %s --fold-batch-norm | FileCheck %s

!t = !onnx.value
!c = tensor<2xf32>
!w = tensor<2x3x1xf32>

// CHECK-LABEL: @folds(
// CHECK-SAME: %[[X:.*]]: !onnx.value)
// CHECK: %[[FACTOR:.*]] = "onnx.Div"
// CHECK: %[[SCALED:.*]] = "onnx.Mul"
// CHECK: %[[WEIGHTS:.*]] = "onnx.Reshape"(%[[SCALED]],
// CHECK: %[[MEAN:.*]] = "onnx.Neg"
// CHECK: %[[OFFSET:.*]] = "onnx.Mul"(%[[MEAN]], %[[FACTOR]])
// CHECK: %[[BIAS:.*]] = "onnx.Add"(%[[OFFSET]],
// CHECK: %[[Y:.*]] = "onnx.Conv"(%[[X]], %[[WEIGHTS]], %[[BIAS]]) {onnx.names = ["y"]}
// CHECK-NEXT: return %[[Y]]
func.func @folds(%x: !t) -> !t {
  %w = "onnx.Constant"() {value = dense<1.0> : !w} : () -> !w
  %c = "onnx.Constant"() {value = dense<2.0> : !c} : () -> !c
  %0 = "onnx.Conv"(%x, %w) : (!t, !w) -> !t
  %y = "onnx.BatchNormalization"(%0, %c, %c, %c, %c) {onnx.names = ["y"]} : (!t, !c, !c, !c, !c) -> !t
  return %y : !t
}

// A variance of 0 without an epsilon makes the factor infinite.
// CHECK-LABEL: @infinite
// CHECK: onnx.BatchNormalization
func.func @infinite(%x: !t) -> !t {
  %w = "onnx.Constant"() {value = dense<1.0> : !w} : () -> !w
  %c = "onnx.Constant"() {value = dense<[2.0, 0.0]> : !c} : () -> !c
  %one = "onnx.Constant"() {value = dense<1.0> : !c} : () -> !c
  %0 = "onnx.Conv"(%x, %w) : (!t, !w) -> !t
  %y = "onnx.BatchNormalization"(%0, %one, %c, %c, %c) {epsilon = 0.0 : f32} : (!t, !c, !c, !c, !c) -> !t
  return %y : !t
}

// The first layer's result is needed as it is, the second norm uses the batch's
// own statistics, and the third has a scale that is not constant.
// CHECK-LABEL: @stays
// CHECK-COUNT-3: onnx.BatchNormalization
func.func @stays(%x: !t, %s: !c) -> (!t, !t) {
  %w = "onnx.Constant"() {value = dense<1.0> : !w} : () -> !w
  %c = "onnx.Constant"() {value = dense<2.0> : !c} : () -> !c
  %0 = "onnx.Conv"(%x, %w) : (!t, !w) -> !t
  %1 = "onnx.BatchNormalization"(%0, %c, %c, %c, %c) : (!t, !c, !c, !c, !c) -> !t
  %2 = "onnx.Conv"(%1, %w) : (!t, !w) -> !t
  %3 = "onnx.BatchNormalization"(%2, %c, %c, %c, %c) {training_mode = 1} : (!t, !c, !c, !c, !c) -> !t
  %4 = "onnx.Conv"(%3, %w) : (!t, !w) -> !t
  %5 = "onnx.BatchNormalization"(%4, %s, %c, %c, %c) : (!t, !c, !c, !c, !c) -> !t
  return %0, %5 : !t, !t
}
