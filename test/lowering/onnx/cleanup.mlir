// RUN: onnxc-opt %s --remove-identities --remove-dead-nodes | FileCheck %s

!t = !onnx.value

// CHECK-LABEL: @main(
// CHECK-SAME: %[[X:.*]]: !onnx.value)
// CHECK-NEXT: "onnx.If"(%[[X]])
// CHECK-NEXT: "onnx.Yield"(%[[X]])
// CHECK-NEXT: }, {
// CHECK-NEXT: "onnx.Yield"(%[[X]])
func.func @main(%x: !t) -> !t {
  %same = "onnx.Identity"(%x) : (!t) -> !t
  %read_by_dead = "onnx.Neg"(%x) : (!t) -> !t
  %y = "onnx.If"(%same) ({
    %dead = "onnx.my.Unknown"(%read_by_dead) : (!t) -> !t
    "onnx.Yield"(%same) : (!t) -> ()
  }, {
    "onnx.Yield"(%x) : (!t) -> ()
  }) : (!t) -> !t
  return %y : !t
}
