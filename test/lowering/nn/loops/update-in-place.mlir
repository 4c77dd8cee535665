// RUN: onnxc-opt %s --split-input-file --nn-update-in-place | FileCheck %s

// The new row is inserted past the end, once the last row has been copied out.
// CHECK-LABEL: func.func @append
// CHECK: ^bb0(%[[ROWS:[^:]*]]:
// CHECK-NEXT: nn.slice %[[ROWS]] {{.*}} {nn.stored}
// CHECK-NEXT: %[[ROW:.*]] = nn.map neg
// CHECK-NEXT: nn.insert %[[ROW]] into %[[ROWS]] from <"$k", 0> by <1, 1>
!row = tensor<1x4xf32>
!rows = tensor<?x4xf32, #nn.shape<"$k", 4>>
!more = tensor<?x4xf32, #nn.shape<"$k" + 1, 4>>
func.func @append(%x: !row) -> !rows {
  %0 = nn.loop <i> below <n>(%x) binds <"$k"> : (!row) -> !rows {
  ^bb0(%rows: !rows):
    %last = nn.slice %rows from <"$k" - 1, 0> by <1, 1> : (!rows) -> !row
    %row = nn.map neg(%last) : (!row) -> !row
    %more = nn.concat %rows, %row axis 0 : (!rows, !row) -> !more
    nn.yield %more : !more
  }
  return %0 : !rows
}

// -----

// A new column is not at the end of the memory.
// CHECK-LABEL: func.func @columns
// CHECK: nn.concat
!column = tensor<4x1xf32>
!columns = tensor<4x?xf32, #nn.shape<4, "$k">>
!more = tensor<4x?xf32, #nn.shape<4, "$k" + 1>>
func.func @columns(%x: !column) -> !columns {
  %0 = nn.loop <i> below <n>(%x) binds <"$k"> : (!column) -> !columns {
  ^bb0(%columns: !columns):
    %more = nn.concat %columns, %x axis 1 : (!columns, !column) -> !more
    nn.yield %more : !more
  }
  return %0 : !columns
}

// -----

// The scatter waits until the old tensor has been summed.
// CHECK-LABEL: func.func @postponed
// CHECK: nn.reduce
// CHECK-NEXT: nn.scatter
!t = tensor<8xf32>
!s = tensor<1xf32>
func.func @postponed(%x: !t, %y: !s, %at: tensor<1xi64>) -> (!t, !s) {
  %0:2 = nn.loop <i> below <n>(%x, %y) binds <> : (!t, !s) -> (!t, !s) {
  ^bb0(%old: !t, %value: !s):
    %new = nn.scatter %value into %old[%at] axes [-1] : (!t, !s, tensor<1xi64>) -> !t
    %sum = nn.reduce add(%old) axes [0] : (!t) -> !s
    nn.yield %new, %sum : !t, !s
  }
  return %0#0, %0#1 : !t, !s
}
