// RUN: onnxc-opt %s --split-input-file --nn-hoist-invariants | FileCheck %s

// Work on the weights leaves both loops. What uses a counter stays in its loop.
// CHECK-LABEL: func.func @nested
// CHECK-NEXT: %[[T:.*]] = nn.transpose
// CHECK-NEXT: nn.map tanh(%[[T]])
// CHECK-NEXT: nn.loop <i
// CHECK: nn.slice {{.*}} from <i
// CHECK-NEXT: nn.loop <j
// CHECK-NOT: nn.slice
// CHECK: nn.matmul
!w = tensor<4x4xf32>
!h = tensor<1x4xf32>
func.func @nested(%x: !h, %w: !w) -> !h {
  %0 = nn.loop <i{0 to 3}> below <4>(%x) binds <> : (!h) -> !h {
  ^bb0(%a: !h):
    %1 = nn.loop <j> below <n>(%a) binds <> : (!h) -> !h {
    ^bb0(%b: !h):
      %t = nn.transpose %w [1, 0] : (!w) -> !w
      %u = nn.map tanh(%t) : (!w) -> !w
      %row = nn.slice %w from <i{0 to 3}, 0> by <1, 1> : (!w) -> !h
      %sum = nn.map add(%b, %row) : (!h, !h) -> !h
      %next = nn.matmul %sum, %u : (!h, !w) -> !h
      nn.yield %next : !h
    }
    nn.yield %1 : !h
  }
  return %0 : !h
}

// -----

// With no trip, an empty %v must be neither refused nor read. The negation is
// safe whatever its extent is.
// CHECK-LABEL: func.func @perhaps_no_trip
// CHECK-NEXT: nn.map neg
// CHECK-NEXT: nn.loop
// CHECK: nn.check
// CHECK-NEXT: nn.slice
!v = tensor<?xf32, #nn.shape<m>>
!s = tensor<1xf32>
func.func @perhaps_no_trip(%x: !s, %v: !v) -> !s {
  %0 = nn.loop <i> below <n>(%x) binds <> : (!s) -> !s {
  ^bb0(%a: !s):
    nn.check <m - 1> else 2
    %negated = nn.map neg(%v) : (!v) -> !v
    %first = nn.slice %negated from <0> by <1> : (!v) -> !s
    %next = nn.map add(%a, %first) : (!s, !s) -> !s
    nn.yield %next : !s
  }
  return %0 : !s
}

// -----

// Here a trip is certain, so the first check moves with what it guards. The
// second differs from trip to trip, and may be what guards the other slice.
// CHECK-LABEL: func.func @at_least_one_trip
// CHECK-NEXT: nn.check <m - 1>
// CHECK-NEXT: nn.slice {{.*}} from <0>
// CHECK-NEXT: nn.loop
// CHECK: nn.check
// CHECK-NEXT: nn.slice {{.*}} from <1>
!v = tensor<?xf32, #nn.shape<m>>
!s = tensor<1xf32>
func.func @at_least_one_trip(%x: !s, %v: !v) -> !s {
  %0 = nn.loop <i> below <n + 1>(%x) binds <> : (!s) -> !s {
  ^bb0(%a: !s):
    nn.check <m - 1> else 2
    %first = nn.slice %v from <0> by <1> : (!v) -> !s
    nn.check <m - i - 2> else 2
    %second = nn.slice %v from <1> by <1> : (!v) -> !s
    %next = nn.map fma(%a, %first, %second) : (!s, !s, !s) -> !s
    nn.yield %next : !s
  }
  return %0 : !s
}

// -----

// An extent that a trip binds has no value before the loop.
// CHECK-LABEL: func.func @bound_inside
// CHECK-NEXT: nn.loop
// CHECK: nn.bind
// CHECK-NEXT: nn.extents
!k = tensor<1xi64>
func.func @bound_inside(%x: !k) -> !k {
  %0 = nn.loop <i> below <3>(%x) binds <> : (!k) -> !k {
  ^bb0(%a: !k):
    nn.bind %a to <k> else 1 : !k
    %next = nn.extents <2*k> : !k
    nn.yield %next : !k
  }
  return %0 : !k
}
