// RUN: onnxc-opt %s --set-target=gpu=sm_90 --gpu-split-large-ops | FileCheck %s
// RUN: onnxc-opt %s --gpu-split-large-ops=plain | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: 2048

// 489 blocks each sum 2048 elements, and one more adds their sums.
// CHECK-LABEL: @long_sum
// CHECK: nn.reduce add({{.*}}) axes [1] : (tensor<489x2048xf32>)
// CHECK: nn.reduce add({{.*}}) axes [0] : (tensor<489x1xf32>)
func.func @long_sum(%x: tensor<1000000xf32>) -> tensor<1xf32> {
  %0 = nn.reduce add(%x) axes [0] : (tensor<1000000xf32>) -> tensor<1xf32>
  return %0 : tensor<1xf32>
}

// The batch may be 1, and if it is large the second kernel costs little.
// CHECK-LABEL: @dynamic_batch
// CHECK: nn.reduce add({{.*}}) axes [2] : (tensor<?x32x2048xf32,
// CHECK: nn.reduce add({{.*}}) axes [1]
!rows = tensor<?x65536xf32, #nn.shape<n, 65536>>
!sums = tensor<?x1xf32, #nn.shape<n, 1>>
func.func @dynamic_batch(%x: !rows) -> !sums {
  %0 = nn.reduce add(%x) axes [1] : (!rows) -> !sums
  return %0 : !sums
}

// These sums fill the GPU as they are.
// CHECK-LABEL: @many_sums
// CHECK-NEXT: nn.reduce add(%arg0)
// CHECK-NEXT: return
func.func @many_sums(%x: tensor<4096x65536xf32>) -> tensor<4096x1xf32> {
  %0 = nn.reduce add(%x) axes [1] : (tensor<4096x65536xf32>) -> tensor<4096x1xf32>
  return %0 : tensor<4096x1xf32>
}
