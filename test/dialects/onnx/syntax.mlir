// RUN: onnxc-opt %s | FileCheck %s
// RUN: onnxc-opt %s --emit-bytecode | onnxc-opt | FileCheck %s

// CHECK: @main(%[[LIST:.*]]: !onnx.optional<!onnx.sequence<tensor<?xf32>>>)
// CHECK: "onnx.OptionalGetElement"(%[[LIST]]) : ({{.*}}) -> !onnx.value
// CHECK: "onnx.my.domain.Custom"
func.func @main(%list: !onnx.optional<!onnx.sequence<tensor<?xf32>>>) -> !onnx.value {
  %0 = "onnx.OptionalGetElement"(%list) : (!onnx.optional<!onnx.sequence<tensor<?xf32>>>) -> !onnx.value
  %1 = "onnx.my.domain.Custom"(%0) : (!onnx.value) -> !onnx.value
  return %1 : !onnx.value
}
