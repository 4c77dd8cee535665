// RUN: onnxc-opt %s --nn-fuse | FileCheck %s
// RUN: onnxc-opt %s --nn-fuse=views-only | FileCheck %s --check-prefix=PLAIN

!m = tensor<32x32xf32>

// The product is used twice, but only the swish is left at the end.
// CHECK-LABEL: @epilogue
// CHECK-COUNT-1: nn.kernel
// CHECK: nn.matmul
// CHECK-NEXT: nn.map sigmoid
// CHECK-NEXT: nn.map mul
// CHECK-NOT: nn.kernel
// PLAIN-LABEL: @epilogue
// PLAIN-COUNT-3: nn.kernel
func.func @epilogue(%x: !m) -> !m {
  %0 = nn.matmul %x, %x : (!m, !m) -> !m
  %1 = nn.map sigmoid(%0) : (!m) -> !m
  %2 = nn.map mul(%0, %1) : (!m, !m) -> !m
  return %2 : !m
}

// A product reads its input many times, so only the view goes inside.
// CHECK-LABEL: @prologue
// CHECK: nn.kernel
// CHECK: nn.map exp
// CHECK-NEXT: nn.yield
// CHECK: nn.kernel
// CHECK: nn.transpose
// CHECK-NEXT: nn.matmul
func.func @prologue(%x: !m) -> !m {
  %0 = nn.map exp(%x) : (!m) -> !m
  %1 = nn.transpose %0 [1, 0] : (!m) -> !m
  %2 = nn.matmul %1, %x : (!m, !m) -> !m
  return %2 : !m
}

// A reduction reads each element once.
// CHECK-LABEL: @into_reduction
// CHECK: nn.map exp
// CHECK-NEXT: nn.map abs
// CHECK-NEXT: nn.reduce
func.func @into_reduction(%x: !m) -> tensor<32x1xf32> {
  %0 = nn.map exp(%x) : (!m) -> !m
  %1 = nn.map abs(%0) : (!m) -> !m
  %2 = nn.reduce add(%1) axes [1] : (!m) -> tensor<32x1xf32>
  return %2 : tensor<32x1xf32>
}

// Nothing is computed twice: not under a broadcast, nor for two indices.
// CHECK-LABEL: @no_recomputation
// CHECK: nn.map exp
// CHECK-NEXT: nn.yield
// CHECK: nn.map mul
// CHECK-NEXT: nn.yield
// CHECK: nn.transpose
// CHECK-NEXT: nn.map add
func.func @no_recomputation(%x: !m, %row: tensor<1x32xf32>) -> !m {
  %0 = nn.map exp(%row) : (tensor<1x32xf32>) -> tensor<1x32xf32>
  %1 = nn.broadcast %0 : (tensor<1x32xf32>) -> !m
  %2 = nn.map mul(%x, %1) : (!m, !m) -> !m
  %3 = nn.transpose %2 [1, 0] : (!m) -> !m
  %4 = nn.map add(%2, %3) : (!m, !m) -> !m
  return %4 : !m
}

// Extents that may differ need a broadcast, which keeps nothing apart.
// CHECK-LABEL: @perhaps_broadcast
// CHECK: nn.kernel
// CHECK-NOT: nn.kernel
// CHECK: return
!fine = tensor<?x32xf32, #nn.shape<floordiv(n, 2), 32>>
!doubled = tensor<?x32xf32, #nn.shape<2*floordiv(n, 4), 32>>
func.func @perhaps_broadcast(%x: !fine, %y: !doubled) -> !doubled {
  %0 = nn.map mul(%x, %x) : (!fine, !fine) -> !fine
  %1 = nn.broadcast %0 : (!fine) -> !doubled
  %2 = nn.map add(%1, %y) : (!doubled, !doubled) -> !doubled
  return %2 : !doubled
}

// Whole rows need no kernel; a column does.
// CHECK-LABEL: @views
// CHECK-NEXT: nn.slice %{{.*}} from <8, 0>
// CHECK-NEXT: nn.kernel
func.func @views(%x: !m) -> (tensor<2x32xf32>, tensor<32x1xf32>) {
  %0 = nn.slice %x from <8, 0> by <1, 1> : (!m) -> tensor<2x32xf32>
  %1 = nn.slice %x from <0, 8> by <1, 1> : (!m) -> tensor<32x1xf32>
  return %0, %1 : tensor<2x32xf32>, tensor<32x1xf32>
}

// Work does not sink into a loop.
// CHECK-LABEL: @loop
// CHECK: nn.map exp
// CHECK: nn.loop
// CHECK-NOT: nn.map exp
func.func @loop(%x: !m) -> !m {
  %0 = nn.map exp(%x) : (!m) -> !m
  %1 = nn.loop <i> below <9> (%x) binds <> : (!m) -> !m {
  ^bb0(%sum: !m):
    %2 = nn.map add(%sum, %0) : (!m, !m) -> !m
    nn.yield %2 : !m
  }
  return %1 : !m
}

// Rows that are picked twice over, as by a reflecting pad, move only once.
// CHECK-LABEL: @picked_twice
// CHECK: nn.kernel
// CHECK-NOT: nn.kernel
// CHECK: return
func.func @picked_twice(%x: !m) -> !m {
  %rows = nn.iota 0 : tensor<32x32xi64>
  %0 = nn.gather %x[%rows] axes [-1, 1] : (!m, tensor<32x32xi64>) -> !m
  %1 = nn.gather %0[%rows] axes [-1, 1] : (!m, tensor<32x32xi64>) -> !m
  return %1 : !m
}
