// RUN: onnxc-opt %s --nn-assign-layout | FileCheck %s
// RUN: onnxc-opt %s --nn-assign-layout=channels-first | FileCheck %s --check-prefix=FIRST

!nchw = tensor<1x8x4x6xf32>
!nhwc = tensor<1x4x6x8xf32>

// The transposes around a biased activation cancel, and the bias follows suit.
// CHECK-LABEL: @between_pools
// CHECK-SAME: (%[[X:.*]]: tensor<1x4x6x8xf32>, %[[BIAS:.*]]: tensor<1x8x1x1xf32>)
// CHECK: %[[LAST:.*]] = nn.reshape %[[BIAS]] {{.*}} -> tensor<1x1x1x8xf32>
// CHECK: %[[SPREAD:.*]] = nn.broadcast %[[LAST]]
// CHECK: %[[SUM:.*]] = nn.map add(%[[X]], %[[SPREAD]])
// CHECK-NEXT: nn.pool max(%[[SUM]])
// FIRST-LABEL: @between_pools
// FIRST: nn.map add({{.*}}) {nn.stored} {{.*}} -> tensor<1x8x4x6xf32>
func.func @between_pools(%x: !nhwc, %bias: tensor<1x8x1x1xf32>) -> !nhwc {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.broadcast %bias : (tensor<1x8x1x1xf32>) -> !nchw
  %2 = nn.map add(%0, %1) : (!nchw, !nchw) -> !nchw
  %3 = nn.transpose %2 [0, 2, 3, 1] : (!nchw) -> !nhwc
  %4 = nn.pool max(%3) low <0, 0> {window = array<i64: 1, 1>,
      strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>} : (!nhwc) -> !nhwc
  return %4 : !nhwc
}

// Axes are renumbered, and one transpose is left at the end.
// CHECK-LABEL: @movement
// CHECK-NEXT: nn.concat %{{.*}}, %{{.*}} axis 3
// CHECK-NEXT: nn.slice %{{.*}} from <0, 0, 1, 4> by <1, 1, 2, 1>
// CHECK-NEXT: nn.reduce add(%{{.*}}) axes [1]
// CHECK-NEXT: nn.transpose %{{.*}} [0, 3, 1, 2]
// CHECK-NEXT: return
func.func @movement(%x: !nhwc) -> tensor<1x8x1x3xf32> {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.concat %0, %0 axis 1 : (!nchw, !nchw) -> tensor<1x16x4x6xf32>
  %2 = nn.slice %1 from <0, 4, 0, 1> by <1, 1, 1, 2> : (tensor<1x16x4x6xf32>) -> tensor<1x8x4x3xf32>
  %3 = nn.reduce add(%2) axes [2] : (tensor<1x8x4x3xf32>) -> tensor<1x8x1x3xf32>
  return %3 : tensor<1x8x1x3xf32>
}

// Rows and columns are neighbours in either layout, so patches become tokens
// with no movement at all.
// CHECK-LABEL: @to_tokens
// CHECK-NOT: nn.transpose
// CHECK: return
func.func @to_tokens(%x: !nhwc) -> tensor<1x24x8xf32> {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.reshape %0 : (!nchw) -> tensor<1x8x24xf32>
  %2 = nn.transpose %1 [0, 2, 1] : (tensor<1x8x24xf32>) -> tensor<1x24x8xf32>
  return %2 : tensor<1x24x8xf32>
}

// Channels and rows are not.
// CHECK-LABEL: @flatten
// CHECK-NEXT: nn.transpose
// CHECK-NEXT: nn.reshape
func.func @flatten(%x: !nhwc) -> tensor<1x192xf32> {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.reshape %0 : (!nchw) -> tensor<1x192xf32>
  return %1 : tensor<1x192xf32>
}

// A group of channels is reduced where it lies, as parts of two axes.
// CHECK-LABEL: @groups
// CHECK-NOT: nn.transpose
// CHECK: nn.reduce add(%{{.*}}) axes [0, 1, 3] : (tensor<4x6x2x4xf32>)
// CHECK-NOT: nn.transpose
// CHECK: return
func.func @groups(%x: !nhwc) -> !nhwc {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.reshape %0 : (!nchw) -> tensor<1x2x96xf32>
  %2 = nn.reduce add(%1) axes [2] : (tensor<1x2x96xf32>) -> tensor<1x2x1xf32>
  %3 = nn.broadcast %2 : (tensor<1x2x1xf32>) -> tensor<1x2x96xf32>
  %4 = nn.map sub(%1, %3) : (tensor<1x2x96xf32>, tensor<1x2x96xf32>) -> tensor<1x2x96xf32>
  %5 = nn.reshape %4 : (tensor<1x2x96xf32>) -> !nchw
  %6 = nn.transpose %5 [0, 2, 3, 1] : (!nchw) -> !nhwc
  return %6 : !nhwc
}

// A residual stream takes the order that its norms want, and keeps it.
// CHECK-LABEL: @residual
// CHECK-NEXT: %[[ROWS:.*]] = nn.transpose
// CHECK-NEXT: %[[NORM:.*]] = nn.normalize %[[ROWS]]
// CHECK-NEXT: %[[SUM:.*]] = nn.map add(%[[ROWS]], %[[NORM]])
// CHECK-NEXT: nn.normalize %[[SUM]]
func.func @residual(%x: !nchw) -> !nhwc {
  %0 = nn.transpose %x [0, 2, 3, 1] : (!nchw) -> !nhwc
  %1 = nn.normalize %0 {center, epsilon = 1.0e-5 : f64} : (!nhwc) -> !nhwc
  %2 = nn.map add(%0, %1) : (!nhwc, !nhwc) -> !nhwc
  %3 = nn.normalize %2 {center, epsilon = 1.0e-5 : f64} : (!nhwc) -> !nhwc
  return %3 : !nhwc
}

// Upsampling repeats pixels where they lie.
// CHECK-LABEL: @upsample
// CHECK: nn.broadcast {{.*}} -> tensor<4x6x2x8xf32>
// CHECK-NOT: nn.transpose
// CHECK: return
func.func @upsample(%x: !nhwc) -> tensor<1x4x12x8xf32> {
  %0 = nn.transpose %x [0, 3, 1, 2] : (!nhwc) -> !nchw
  %1 = nn.reshape %0 : (!nchw) -> tensor<8x4x6x1xf32>
  %2 = nn.broadcast %1 : (tensor<8x4x6x1xf32>) -> tensor<8x4x6x2xf32>
  %3 = nn.reshape %2 : (tensor<8x4x6x2xf32>) -> tensor<1x8x4x12xf32>
  %4 = nn.transpose %3 [0, 2, 3, 1] : (tensor<1x8x4x12xf32>) -> tensor<1x4x12x8xf32>
  return %4 : tensor<1x4x12x8xf32>
}
