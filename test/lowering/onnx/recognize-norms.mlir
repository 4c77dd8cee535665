// RUN: onnxc-opt %s --recognize-norms | FileCheck %s

!t = !onnx.value
!axes = tensor<1xi64>
!f = tensor<f32>

// CHECK-LABEL: @main(
// CHECK-SAME: %[[X:.*]]: !onnx.value)
// CHECK: %[[LAYER:.*]] = "onnx.LayerNormalization"(%[[X]], {{.*}}epsilon = 2.500000e-01
// CHECK: %[[OTHER:.*]] = "onnx.Div"(%[[X]],
// CHECK: return %[[LAYER]], %[[OTHER]]
func.func @main(%x: !t) -> (!t, !t) {
  %last = "onnx.Constant"() {value = dense<-1> : !axes} : () -> !axes
  %epsilon = "onnx.Constant"() {value = dense<0.25> : !f} : () -> !f
  %mean = "onnx.ReduceMean"(%x, %last) {keepdims = 1} : (!t, !axes) -> !t
  %d = "onnx.Sub"(%x, %mean) : (!t, !t) -> !t
  %square = "onnx.Mul"(%d, %d) : (!t, !t) -> !t
  %variance = "onnx.ReduceMean"(%square, %last) {keepdims = 1} : (!t, !axes) -> !t
  %sum = "onnx.Add"(%epsilon, %variance) : (!f, !t) -> !t
  %root = "onnx.Sqrt"(%sum) : (!t) -> !t
  %layer = "onnx.Div"(%d, %root) : (!t, !t) -> !t
  %other = "onnx.Div"(%x, %root) : (!t, !t) -> !t
  return %layer, %other : !t, !t
}
