// RUN: onnxc-opt %s --split-input-file --nn-fuse=views-only --cpu-configure --cpu-generate-kernels --schedule-order-kernels | FileCheck %s

// Each large tensor is reduced before the next is made, which halves the peak.
// CHECK-LABEL: func.func @main
// CHECK: dispatch{{.*}}@elementwise
// CHECK: dispatch{{.*}}@reduce
// CHECK: dispatch{{.*}}@elementwise
// CHECK: dispatch{{.*}}@reduce
!large = tensor<1000xf32>
!small = tensor<1xf32>
func.func @main(%x: !large) -> (!small, !small) {
  %0 = nn.map exp(%x) : (!large) -> !large
  %1 = nn.map abs(%x) : (!large) -> !large
  %2 = nn.reduce add(%0) axes [0] : (!large) -> !small
  %3 = nn.reduce add(%1) axes [0] : (!large) -> !small
  return %2, %3 : !small, !small
}

// -----

// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: dispatch{{.*}}@elementwise
// CHECK: nn.check
// CHECK-COUNT-2: dispatch{{.*}}@reduce
!large = tensor<1000xf32>
!small = tensor<1xf32>
func.func @main(%x: !large) -> (!small, !small) {
  %0 = nn.map exp(%x) : (!large) -> !large
  %1 = nn.map abs(%x) : (!large) -> !large
  nn.check <n - 1> else 2
  %2 = nn.reduce add(%0) axes [0] : (!large) -> !small
  %3 = nn.reduce add(%1) axes [0] : (!large) -> !small
  return %2, %3 : !small, !small
}
