// RUN: onnxc-opt %s --split-input-file --nn-fuse --cpu-configure --cpu-generate-kernels --schedule-assign-buffers | FileCheck %s

// The last kernel writes to the caller's memory; a second use of it is a copy.
// A check on the dims alone is made before anything runs.
// CHECK-LABEL: func.func @main
// CHECK-SAME: (%[[X:[^:]*]]: {{[^%]*}}, %[[Y:[^:]*]]: {{[^%]*}}, %[[AGAIN:[^:]*]]:
// CHECK-SAME: schedule.dims = #nn.shape<n>, schedule.requires = #nn.shape<n - 2>
// CHECK: %[[TEMPORARY:.*]] = schedule.buffer <4*n>
// CHECK: schedule.launch @softmax_0(%[[X]], %[[TEMPORARY]], %{{.*}})
// CHECK: schedule.launch @softmax_0(%[[TEMPORARY]], %[[Y]], %{{.*}})
// CHECK: schedule.copy %[[Y]] to %[[AGAIN]] <4*n>
!t = tensor<?xf32, #nn.shape<n>>
func.func @main(%x: !t) -> (!t, !t) {
  nn.check <n - 2> else 1
  %0 = nn.softmax %x : (!t) -> !t
  %1 = nn.softmax %0 : (!t) -> !t
  return %1, %1 : !t, !t
}

// -----

// An output whose size depends on a value is boxed.
// CHECK-LABEL: func.func @main
// CHECK: schedule.check %{{.*}} else 1
// CHECK: schedule.set <k{0 to 8}>
// CHECK: %[[VIEW:.*]] = schedule.view %{{.*}} <4>
// CHECK: %[[DATA:.*]] = schedule.box %{{.*}} <k{0 to 8}> <4*k{0 to 8}>
// CHECK: schedule.copy %[[VIEW]] to %[[DATA]]
!part = tensor<?xf32, #nn.shape<k{0 to 8}>>
func.func @main(%x: tensor<9xf32>, %k: tensor<1xi64>) -> !part {
  nn.bind %k to <k{0 to 8}> else 1 : tensor<1xi64>
  %0 = nn.slice %x from <1> by <1> : (tensor<9xf32>) -> !part
  return %0 : !part
}

// -----

// Values that swap places are both saved before either is replaced.
// CHECK-LABEL: func.func @main
// CHECK: %[[A:.*]] = schedule.buffer <8>
// CHECK: %[[B:.*]] = schedule.buffer <8>
// CHECK: scf.while
// CHECK: schedule.copy %[[B]] to %[[OLD_B:.*]] <8>
// CHECK: schedule.copy %[[A]] to %[[OLD_A:.*]] <8>
// CHECK: schedule.copy %[[OLD_B]] to %[[A]]
// CHECK: schedule.copy %[[OLD_A]] to %[[B]]
!t = tensor<2xf32>
func.func @main(%x: !t, %y: !t) -> !t {
  %0:2 = nn.loop <i> below <3> (%x, %y) binds <> : (!t, !t) -> (!t, !t) {
  ^bb0(%a: !t, %b: !t):
    nn.yield %b, %a : !t, !t
  }
  return %0#0 : !t
}

// -----

// Nothing is copied in the loop. The first value is carried in its stack, and
// the second alternates between two places.
// CHECK-LABEL: func.func @main
// CHECK: %[[STACK:.*]] = schedule.buffer <64>
// CHECK: %[[PAIR:.*]] = schedule.buffer <128>
// CHECK: scf.while
// CHECK-DAG: %[[NEXT:.*]] = schedule.view %[[STACK]] <16*t{{.*}} + 16>
// CHECK-DAG: %[[OTHER:.*]] = schedule.view %[[PAIR]] <64*mod(t{{.*}} + 1, 2)>
// CHECK: schedule.launch @step(%{{.*}}, %{{.*}}, %[[NEXT]], %[[OTHER]])
// CHECK-NOT: schedule.copy
// CHECK: scf.yield
!v = tensor<4xf32>
func.func private @step(!kernel.ptr, !kernel.ptr, !kernel.ptr, !kernel.ptr, index, index, index)
func.func @main(%x: !v) -> (!v, tensor<3x4xf32>) {
  %0:3 = nn.loop <t{0 to 2}> below <3>(%x, %x) binds <> : (!v, !v) -> (!v, !v, tensor<3x4xf32>) {
  ^bb0(%a: !v, %b: !v):
    %1:2 = schedule.dispatch(%a, %b) [#schedule.call<@step symbols <> items <1> cycles <1> scratch <0>>]
        : (!v, !v) -> (!v, !v)
    nn.yield %1#0, %1#1, %1#0 : !v, !v, !v
  }
  return %0#1, %0#2 : !v, tensor<3x4xf32>
}
