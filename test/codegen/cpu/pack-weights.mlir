// RUN: onnxc-opt %s --set-target=cpu=x86-64-v3 --cpu-pack-weights | FileCheck %s --check-prefixes=CHECK,AVX2
// RUN: onnxc-opt %s --set-target=cpu=x86-64-v4 --cpu-pack-weights | FileCheck %s --check-prefix=AVX512
// RUN: onnxc-opt %s --cpu-pack-weights=winograd=false | FileCheck %s --check-prefix=DIRECT

// A panel is as wide as a tile: two registers of 8, or four of 16. The last is padded.
// CHECK-LABEL: @product
// AVX2: nn.pad {{.*}} -> tensor<256x256xf32>
// AVX2: nn.transpose {{.*}} {nn.stored} {{.*}} -> tensor<16x256x16xf32>
// AVX2: nn.matmul {{.*}} #nn.packing<layout = panels, panel = 16>
// AVX512: nn.matmul {{.*}} #nn.packing<layout = panels, panel = 64>
func.func @product(%x: tensor<168x256xf32>, %w: tensor<256x250xf32>) -> tensor<168x250xf32> {
  %0 = nn.matmul %x, %w : (tensor<168x256xf32>, tensor<256x250xf32>) -> tensor<168x250xf32>
  return %0 : tensor<168x250xf32>
}

// One row needs many columns to keep the FMA units busy. It reads each weight
// once, so they are not copied.
// CHECK-LABEL: @one_row
// CHECK-NOT: stored
// AVX2: nn.matmul {{.*}} #nn.packing<layout = panels, panel = 64>
func.func @one_row(%x: tensor<1x256xf32>, %w: tensor<256x512xf32>) -> tensor<1x512xf32> {
  %0 = nn.matmul %x, %w : (tensor<1x256xf32>, tensor<256x512xf32>) -> tensor<1x512xf32>
  return %0 : tensor<1x512xf32>
}

// Weights that come from memory for one row are read as four streams.
// CHECK-LABEL: @streams
// AVX2: nn.matmul {{.*}} #nn.packing<layout = panels, panel = 16>
func.func @streams(%x: tensor<1x1024xf32>) -> tensor<1x2048xf32> {
  %w = nn.constant dense<1.0> : tensor<1024x2048xf32>
  %0 = nn.matmul %x, %w : (tensor<1x1024xf32>, tensor<1024x2048xf32>) -> tensor<1x2048xf32>
  return %0 : tensor<1x2048xf32>
}

// Only the padding that a window reaches is made, and three channels stay in
// their planes.
// CHECK-LABEL: @first_layer
// CHECK: nn.pad {{.*}} low <0, 0, 1, 1> {{.*}} -> tensor<1x3x33x33xf32>
// CHECK: nn.conv {{.*}} low <0, 0>
func.func @first_layer(%x: tensor<1x3x32x32xf32>, %w: tensor<3x3x3x16xf32>) -> tensor<1x16x16x16xf32> {
  %0 = nn.transpose %x [0, 2, 3, 1] : (tensor<1x3x32x32xf32>) -> tensor<1x32x32x3xf32>
  %1 = nn.conv %0, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<1x32x32x3xf32>, tensor<3x3x3x16xf32>) -> tensor<1x16x16x16xf32>
  return %1 : tensor<1x16x16x16xf32>
}

// Beside the weights at 6 * 6 points are the 9 plain taps, and the gains.
// CHECK-LABEL: @winograd
// CHECK: nn.conv {{.*}} fallback {{.*}}layout = winograd, panel = 16, edge = 4>{{.*}} tensor<4x36x64x16xf32>, tensor<4x576x16xf32>, tensor<64xf32>
// DIRECT-LABEL: @winograd
// DIRECT-NOT: layout = winograd
!map = tensor<1x56x56x64xf32>
func.func @winograd(%x: !map) -> !map {
  %w = nn.constant dense<0.3> : tensor<3x3x64x64xf32>
  %0 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!map, tensor<3x3x64x64xf32>) -> !map
  return %0 : !map
}

// Halves of small integers sum exactly, and Floor would show any other rounding.
// CHECK-LABEL: @exact
// CHECK-NOT: layout = winograd
func.func @exact(%x: !map) -> (!map, !map) {
  %halves = nn.constant dense<1.5> : tensor<3x3x64x64xf32>
  %0 = nn.conv %x, %halves low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!map, tensor<3x3x64x64xf32>) -> !map
  %w = nn.constant dense<0.3> : tensor<3x3x64x64xf32>
  %1 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!map, tensor<3x3x64x64xf32>) -> !map
  %2 = nn.map add(%1, %x) : (!map, !map) -> !map
  %3 = nn.map floor(%2) : (!map) -> !map
  return %0, %3 : !map, !map
}

// Four pixels cannot repay larger weights.
// CHECK-LABEL: @tiny_image
// CHECK-NOT: layout = winograd
func.func @tiny_image(%x: tensor<1x2x2x256xf32>) -> tensor<1x2x2x256xf32> {
  %w = nn.constant dense<0.3> : tensor<3x3x256x256xf32>
  %0 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<1x2x2x256xf32>, tensor<3x3x256x256xf32>) -> tensor<1x2x2x256xf32>
  return %0 : tensor<1x2x2x256xf32>
}

// Three columns would fill few lanes, so those run along the depth: panels of 1.
// CHECK-LABEL: @to_an_image
// AVX2: nn.conv {{.*}} #nn.packing<layout = panels>{{.*}} tensor<1x3x800x1xf32>
func.func @to_an_image(%x: tensor<1x24x24x32xf32>) -> tensor<1x20x20x3xf32> {
  %w = nn.constant dense<0.5> : tensor<5x5x32x3xf32>
  %0 = nn.conv %x, %w low <0, 0> {window = array<i64: 5, 5>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<1x24x24x32xf32>, tensor<5x5x32x3xf32>) -> tensor<1x20x20x3xf32>
  return %0 : tensor<1x20x20x3xf32>
}

// Scaling 8 x 16 weights is quicker than scaling 400 pixels.
// CHECK-LABEL: @gated
// CHECK: %[[WEIGHTS:.*]] = nn.map mul{{.*}} -> tensor<1x1x8x16xf32>
// CHECK: nn.conv %arg0, %[[WEIGHTS]]
!image = tensor<1x20x20x8xf32>
func.func @gated(%x: !image, %gate: tensor<1x1x1x8xf32>) -> tensor<1x20x20x16xf32> {
  %w = nn.constant dense<0.5> : tensor<1x1x8x16xf32>
  %0 = nn.broadcast %gate : (tensor<1x1x1x8xf32>) -> !image
  %1 = nn.map mul(%x, %0) : (!image, !image) -> !image
  %2 = nn.conv %1, %w low <0, 0> {window = array<i64: 1, 1>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!image, tensor<1x1x8x16xf32>) -> tensor<1x20x20x16xf32>
  return %2 : tensor<1x20x20x16xf32>
}

// Constant weights of three channels slide over the image, which needs no padding.
// So do groups of four, since a tile would fill half a register.
// CHECK-LABEL: @thin
// CHECK-NOT: nn.pad
// CHECK-NOT: packing
// CHECK: return
!narrow = tensor<1x48x48x16xf32>
func.func @thin(%x: tensor<1x3x96x96xf32>) -> !narrow {
  %first = nn.constant dense<0.3> : tensor<3x3x3x16xf32>
  %0 = nn.transpose %x [0, 2, 3, 1] : (tensor<1x3x96x96xf32>) -> tensor<1x96x96x3xf32>
  %1 = nn.conv %0, %first low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, groups = 1} : (tensor<1x96x96x3xf32>, tensor<3x3x3x16xf32>) -> !narrow
  %second = nn.constant dense<0.3> : tensor<3x3x4x16xf32>
  %2 = nn.conv %1, %second low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 4} : (!narrow, tensor<3x3x4x16xf32>) -> !narrow
  return %2 : !narrow
}

// The second convolution's padding lies within the first's.
// CHECK-LABEL: @phases
// CHECK: %[[PADDED:.*]] = nn.pad {{.*}} low <0, 1, 1, 0>
// CHECK-NOT: nn.pad
// CHECK: nn.slice %[[PADDED]] from <0, 1, 0, 0>
func.func @phases(%x: !map, %four: tensor<2x2x64x64xf32>, %two: tensor<1x2x64x64xf32>) -> (!map, !map) {
  %0 = nn.conv %x, %four low <1, 1> {window = array<i64: 2, 2>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!map, tensor<2x2x64x64xf32>) -> !map
  %1 = nn.conv %x, %two low <0, 1> {window = array<i64: 1, 2>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!map, tensor<1x2x64x64xf32>) -> !map
  return %0, %1 : !map, !map
}
