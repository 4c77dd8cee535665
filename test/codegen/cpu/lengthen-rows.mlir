// RUN: onnxc-opt %s --cpu-lengthen-rows | FileCheck %s

// CHECK-LABEL: @groups
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [0]
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [2]
// CHECK-NEXT: nn.broadcast %{{.*}} {nn.stored} {{.*}} -> tensor<1x32x4xf32>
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

// The six planes are pooled down their columns, and then by two shifted copies.
// CHECK-LABEL: @planes
// CHECK: nn.pool max({{.*}}) low <1> {{.*}} -> tensor<6x4x40xf32>
// CHECK: %[[ROWS:.*]] = nn.pad {{.*}} low <0, 0, 0, 1>
// CHECK: nn.slice %[[ROWS]] from <0, 0, 0, 0> by <1, 1, 1, 2>
// CHECK: nn.slice %[[ROWS]] from <0, 0, 0, 1> by <1, 1, 1, 2>
// CHECK: nn.map max
// CHECK-NOT: nn.pool
// CHECK: return
func.func @planes(%x: tensor<2x3x8x40xf32>) -> tensor<2x4x20x3xf32> {
  %0 = nn.transpose %x [0, 2, 3, 1] : (tensor<2x3x8x40xf32>) -> tensor<2x8x40x3xf32>
  %1 = nn.pool max(%0) low <1, 1> {window = array<i64: 3, 2>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>} : (tensor<2x8x40x3xf32>) -> tensor<2x4x20x3xf32>
  return %1 : tensor<2x4x20x3xf32>
}
