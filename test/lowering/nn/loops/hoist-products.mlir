// RUN: onnxc-opt %s --nn-hoist-products | FileCheck %s

!steps = tensor<9x8xf32>
!row = tensor<1x8xf32>
!w = tensor<8x8xf32>
!index = tensor<1x8xi64>

// The input's product moves out. The recurrent one stays.
// CHECK-LABEL: @by_trip
// CHECK: %[[ALL:.*]] = nn.matmul %arg0, %arg1
// CHECK: nn.loop
// CHECK: nn.slice %[[ALL]]
// CHECK-COUNT-1: nn.matmul
// CHECK-NOT: nn.matmul
func.func @by_trip(%x: !steps, %w: !w, %first: !row) -> !row {
  %0 = nn.loop <i> below <9> (%first) binds <> : (!row) -> !row {
  ^bb0(%h: !row):
    %step = nn.slice %x from <i, 0> by <1, 1> : (!steps) -> !row
    %xw = nn.matmul %step, %w : (!row, !w) -> !row
    %hw = nn.matmul %h, %w : (!row, !w) -> !row
    %next = nn.map add(%xw, %hw) : (!row, !row) -> !row
    nn.yield %next : !row
  }
  return %0 : !row
}

// A decoder looks up the token that it has just computed, so most of the table is never used.
// CHECK-LABEL: @by_data
// CHECK-NOT: nn.matmul
// CHECK: nn.loop
func.func @by_data(%table: !steps, %w: !w, %first: tensor<1x1xi64>) -> tensor<1x1xi64> {
  %0 = nn.loop <i> below <9> (%first) binds <> : (tensor<1x1xi64>) -> tensor<1x1xi64> {
  ^bb0(%token: tensor<1x1xi64>):
    %index = nn.broadcast %token : (tensor<1x1xi64>) -> !index
    %row = nn.gather %table[%index] axes [-1, 1] : (!steps, !index) -> !row
    %scores = nn.matmul %row, %w : (!row, !w) -> !row
    %best = nn.reduce max(%scores) axes [1] : (!row) -> tensor<1x1xf32>
    %next = nn.map cast(%best) : (tensor<1x1xf32>) -> tensor<1x1xi64>
    nn.yield %next : tensor<1x1xi64>
  }
  return %0 : tensor<1x1xi64>
}
