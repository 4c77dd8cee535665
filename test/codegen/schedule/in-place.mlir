// RUN: onnxc-opt %s --split-input-file --nn-fuse --cpu-configure --cpu-generate-kernels --schedule-assign-buffers | FileCheck %s

// The caller's input is copied. The second insert then overwrites the first's
// result, and both work in the caller's output.
// CHECK-LABEL: func.func @main
// CHECK-SAME: (%[[X:[^:]*]]: {{[^%]*}}, %[[P:[^:]*]]: {{[^%]*}}, %[[Y:[^:]*]]:
// CHECK-NEXT: schedule.copy %[[X]] to %[[Y]] <32>
// CHECK: schedule.launch {{.*}}(%[[X]], %[[P]], %[[Y]])
// CHECK: schedule.launch {{.*}}(%[[Y]], %[[P]], %[[Y]])
// CHECK-NEXT: return
!t = tensor<8xf32>
!p = tensor<2xf32>
func.func @main(%x: !t, %p: !p) -> !t {
  %0 = nn.insert %p into %x from <0> by <1> : (!t, !p) -> !t
  %1 = nn.reshape %0 : (!t) -> tensor<4x2xf32>
  %2 = nn.reshape %1 : (tensor<4x2xf32>) -> !t
  %3 = nn.insert %p into %2 from <4> by <1> : (!t, !p) -> !t
  return %3 : !t
}

// -----

// A view of the old tensor is read afterwards.
// CHECK-LABEL: func.func @main
// CHECK: %[[OLD:.*]] = schedule.buffer <32>
// CHECK: %[[VIEW:.*]] = schedule.view %[[OLD]] <4>
// CHECK: schedule.copy %[[OLD]] to %[[NEW:.*]] <32>
// CHECK: schedule.launch {{.*}}, %[[NEW]])
// CHECK-NEXT: schedule.copy %[[VIEW]]
!t = tensor<8xf32>
!p = tensor<2xf32>
func.func @main(%x: !t, %p: !p) -> (!t, !p) {
  %old = nn.map neg(%x) : (!t) -> !t
  %view = nn.slice %old from <1> by <1> : (!t) -> !p
  %new = nn.insert %p into %old from <0> by <1> : (!t, !p) -> !t
  return %new, %view : !t, !p
}

// -----

// The kernel that moves elements up would overwrite what it has yet to read.
// CHECK-LABEL: func.func @main
// CHECK: %[[OLD:.*]] = schedule.buffer <32>
// CHECK: schedule.copy %[[OLD]] to %[[NEW:.*]] <32>
// CHECK: schedule.launch {{.*}}(%[[OLD]], %[[NEW]])
!t = tensor<8xf32>
!p = tensor<7xf32>
func.func @main(%x: !t) -> !t {
  %old = nn.map neg(%x) : (!t) -> !t
  %front = nn.slice %old from <0> by <1> : (!t) -> !p
  %new = nn.insert %front into %old from <1> by <1> : (!t, !p) -> !t
  return %new : !t
}

// -----

// The loop and the branch both leave the tensor in the buffer where it began.
// CHECK-LABEL: func.func @main
// CHECK: %[[HOME:.*]] = schedule.buffer <32>
// CHECK-NOT: schedule.{{buffer|copy}}
// CHECK: scf.if
// CHECK: schedule.launch {{.*}}(%[[HOME]], %{{.*}}, %[[HOME]])
// CHECK-NOT: schedule.copy
// CHECK: scf.yield
// CHECK: schedule.copy %[[HOME]]
!t = tensor<8xf32>
!p = tensor<1xf32>
func.func @main(%x: !t, %p: !p, %c: tensor<i1>) -> !t {
  %init = nn.map neg(%x) : (!t) -> !t
  %0 = nn.loop <i{0 to 7}> below <8>(%init) binds <> : (!t) -> !t {
  ^bb0(%old: !t):
    %next = nn.if %c binds <> : (tensor<i1>) -> !t {
      %new = nn.insert %p into %old from <i{0 to 7}> by <1> : (!t, !p) -> !t
      nn.yield %new : !t
    } else {
      nn.yield %old : !t
    }
    nn.yield %next : !t
  }
  return %0 : !t
}

// -----

// An append grows the block, which keeps its contents.
// CHECK-LABEL: func.func @main
// CHECK: scf.while
// CHECK: %[[GROWN:.*]] = schedule.heap 0 <16*k + 16> {keep}
// CHECK: schedule.launch {{.*}}, %[[GROWN]])
// CHECK-NOT: schedule.copy
// CHECK: scf.yield
!row = tensor<1x4xf32>
!rows = tensor<?x4xf32, #nn.shape<k, 4>>
!more = tensor<?x4xf32, #nn.shape<k + 1, 4>>
func.func @main(%x: !row) -> !rows {
  %0 = nn.loop <i> below <8>(%x) binds <k> : (!row) -> !rows {
  ^bb0(%rows: !rows):
    %more = nn.insert %x into %rows from <k, 0> by <1, 1> : (!rows, !row) -> !more
    nn.yield %more : !more
  }
  return %0 : !rows
}
