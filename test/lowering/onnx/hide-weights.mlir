// RUN: onnxc-opt %s --hide-weights | FileCheck %s

// Each user of a bias gets a blob of its own, even of zeros. The users of a matrix share one.
// CHECK-LABEL: @tensors
// CHECK-DAG: %[[FIRST:.*]] = "onnx.Constant"() {value = dense_resource<[[ZEROS:[a-zA-Z0-9]*]]> : tensor<2xf32>}
// CHECK-DAG: %[[SECOND:.*]] = "onnx.Constant"() {value = dense_resource<[[ZEROS]]_1> : tensor<2xf32>}
// CHECK-DAG: %[[MATRIX:.*]] = "onnx.Constant"() {value = dense_resource<{{.*}}> : tensor<2x2xf32>}
// CHECK-DAG: "onnx.Gemm"({{.*}}, %[[MATRIX]], %[[FIRST]])
// CHECK-DAG: "onnx.Gemm"({{.*}}, %[[MATRIX]], %[[SECOND]])
func.func @tensors(%x: tensor<1x2xf32>) -> !onnx.value {
  %bias = "onnx.Constant"() {value = dense<0.0> : tensor<2xf32>} : () -> tensor<2xf32>
  %matrix = "onnx.Constant"() {value = dense<1.0> : tensor<2x2xf32>} : () -> tensor<2x2xf32>
  %a = "onnx.Gemm"(%x, %matrix, %bias) : (tensor<1x2xf32>, tensor<2x2xf32>, tensor<2xf32>) -> !onnx.value
  %b = "onnx.Gemm"(%a, %matrix, %bias) : (!onnx.value, tensor<2x2xf32>, tensor<2xf32>) -> !onnx.value
  return %b : !onnx.value
}

// A round number and a shape stay in sight. A trained scale does not, nor does a layer's one bias.
// CHECK-LABEL: @scalars
// CHECK-NEXT: dense<6.000000e+00> : tensor<f32>
// CHECK-NEXT: dense<[2, 1]> : tensor<2xi64>
// CHECK-NEXT: dense_resource<{{.*}}> : tensor<f32>
// CHECK-NEXT: dense_resource<{{.*}}> : tensor<1xf32>
func.func @scalars(%x: tensor<1x2xf32>) -> !onnx.value {
  %top = "onnx.Constant"() {value = dense<6.0> : tensor<f32>} : () -> tensor<f32>
  %shape = "onnx.Constant"() {value = dense<[2, 1]> : tensor<2xi64>} : () -> tensor<2xi64>
  %scale = "onnx.Constant"() {value = dense<0.0371> : tensor<f32>} : () -> tensor<f32>
  %bias = "onnx.Constant"() {value = dense<0.0> : tensor<1xf32>} : () -> tensor<1xf32>
  %a = "onnx.Min"(%x, %top) : (tensor<1x2xf32>, tensor<f32>) -> !onnx.value
  %b = "onnx.Reshape"(%a, %shape) : (!onnx.value, tensor<2xi64>) -> !onnx.value
  %c = "onnx.Mul"(%b, %scale) : (!onnx.value, tensor<f32>) -> !onnx.value
  %d = "onnx.Add"(%c, %bias) : (!onnx.value, tensor<1xf32>) -> !onnx.value
  return %d : !onnx.value
}
