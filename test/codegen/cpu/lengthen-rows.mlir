// RUN: onnxc-opt %s --cpu-lengthen-rows | FileCheck %s

// CHECK-LABEL: @groups
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [0]
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [2]
// CHECK-NEXT: nn.broadcast %{{.*}} {stored} {{.*}} -> tensor<1x32x4xf32>
// CHECK-NEXT: nn.broadcast
func.func @groups(%x: tensor<100x32x4xf32>) -> tensor<100x32x4xf32> {
  %0 = nn.reduce add(%x) axes [0, 2] : (tensor<100x32x4xf32>) -> tensor<1x32x1xf32>
  %1 = nn.broadcast %0 : (tensor<1x32x1xf32>) -> tensor<100x32x4xf32>
  return %1 : tensor<100x32x4xf32>
}

// CHECK-LABEL: @long_enough
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [0, 2]
// CHECK-NEXT: nn.broadcast
// CHECK-NEXT: return
func.func @long_enough(%x: tensor<100x4x32xf32>) -> tensor<100x4x32xf32> {
  %0 = nn.reduce add(%x) axes [0, 2] : (tensor<100x4x32xf32>) -> tensor<1x4x1xf32>
  %1 = nn.broadcast %0 : (tensor<1x4x1xf32>) -> tensor<100x4x32xf32>
  return %1 : tensor<100x4x32xf32>
}
