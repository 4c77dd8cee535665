// RUN: onnxc-opt %s --nn-split-into-patches="stages=1 patches=2" | FileCheck %s
// RUN: onnxc-opt %s --nn-split-into-patches="stages=2 patches=2" | FileCheck %s --check-prefix=WHOLE

// The pool halves the image, so its 4 rows come in two patches. Each needs 4
// rows of the sum, and so 5 of the input: the sixth is padding. The residual
// takes its own 4 of those.
// CHECK: %[[TOP:.*]] = nn.slice %arg0 from <0, 0, 0, 0> {{.*}} -> tensor<1x5x8x2xf32>
// CHECK: nn.conv %[[TOP]], %arg1 low <1, 1> {{.*}} -> tensor<1x4x8x2xf32>
// CHECK: nn.slice %arg0 from <0, 0, 0, 0> {{.*}} -> tensor<1x4x8x2xf32>
// CHECK: %[[FIRST:.*]] = nn.pool {{.*}} -> tensor<1x2x4x2xf32>
// CHECK: %[[BOTTOM:.*]] = nn.slice %arg0 from <0, 3, 0, 0> {{.*}} -> tensor<1x5x8x2xf32>
// CHECK: nn.conv %[[BOTTOM]], %arg1 low <0, 1> {{.*}} -> tensor<1x4x8x2xf32>
// CHECK: nn.slice %arg0 from <0, 4, 0, 0> {{.*}} -> tensor<1x4x8x2xf32>
// CHECK: %[[SECOND:.*]] = nn.pool {{.*}} -> tensor<1x2x4x2xf32>
// CHECK: nn.concat %[[FIRST]], %[[SECOND]] axis 1

// The image does not shrink a second time.
// WHOLE-NOT: nn.slice
func.func @main(%x: tensor<1x8x8x2xf32>, %w: tensor<3x3x2x2xf32>) -> tensor<1x4x4x2xf32> {
  %conv = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>, dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<1x8x8x2xf32>, tensor<3x3x2x2xf32>) -> tensor<1x8x8x2xf32>
  %sum = nn.map add(%conv, %x) : (tensor<1x8x8x2xf32>, tensor<1x8x8x2xf32>) -> tensor<1x8x8x2xf32>
  %pool = nn.pool max(%sum) low <0, 0> {window = array<i64: 2, 2>, strides = array<i64: 2, 2>, dilations = array<i64: 1, 1>}
      : (tensor<1x8x8x2xf32>) -> tensor<1x4x4x2xf32>
  return %pool : tensor<1x4x4x2xf32>
}
