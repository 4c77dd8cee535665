// RUN: onnxc-opt %s --expand-math | FileCheck %s
// math.test checks the values.

// CHECK-LABEL: @approximated
// CHECK-NOT: math.exp
// CHECK-NOT: call
// CHECK: return
func.func @approximated(%x: vector<8xf32>) -> vector<8xf32> {
  %y = math.exp %x : vector<8xf32>
  return %y : vector<8xf32>
}

// CHECK-LABEL: @lane_by_lane
// CHECK: scf.for
// CHECK: call @exp({{.*}}) : (f64) -> f64
func.func @lane_by_lane(%x: vector<4xf64>) -> vector<4xf64> {
  %y = math.exp %x : vector<4xf64>
  return %y : vector<4xf64>
}
