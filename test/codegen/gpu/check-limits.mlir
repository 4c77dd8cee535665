// RUN: not onnxc-opt %s --split-input-file --nn-fuse --gpu-check-limits 2>&1 | FileCheck %s

// CHECK-DAG: nn.check <-4*n + 2146435071> else 1
!t = tensor<?x4xf32, #nn.shape<n, 4>>
func.func @main(%x: !t) -> !t {
  %0 = nn.map exp(%x) : (!t) -> !t
  return %0 : !t
}

// -----

// CHECK-DAG: shape [65536, 32768] has more than the 2146435071 elements
!t = tensor<65536x32768xf32>
func.func @main(%x: !t) -> !t {
  %0 = nn.map exp(%x) : (!t) -> !t
  return %0 : !t
}
