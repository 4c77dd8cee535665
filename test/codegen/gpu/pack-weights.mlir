// RUN: onnxc-opt %s --set-target=gpu=sm_90 --gpu-pack-weights | FileCheck %s

// Both operands become contiguous along the depth.
// CHECK-LABEL: @large
// CHECK: nn.transpose %arg1 [1, 0] {nn.stored}
// CHECK: nn.matmul {{.*}} {packing = #nn.packing<layout = transposed>}
func.func @large(%x: tensor<4096x1024xf16>, %w: tensor<1024x2048xf16>) -> tensor<4096x2048xf32> {
  %0 = nn.matmul %x, %w : (tensor<4096x1024xf16>, tensor<1024x2048xf16>) -> tensor<4096x2048xf32>
  return %0 : tensor<4096x2048xf32>
}

// Constant weights have one layout, whatever the number of rows.
// CHECK-LABEL: @one_row
// CHECK: nn.matmul {{.*}} (tensor<1x256xf16>, tensor<512x256xf16>)
func.func @one_row(%x: tensor<1x256xf16>) -> tensor<1x512xf32> {
  %w = nn.constant dense<0.5> : tensor<256x512xf16>
  %0 = nn.matmul %x, %w : (tensor<1x256xf16>, tensor<256x512xf16>) -> tensor<1x512xf32>
  return %0 : tensor<1x512xf32>
}

// Other matrices are not transposed for a single row: the product is a reduction.
// CHECK-LABEL: @one_row_by_an_input
// CHECK-NOT: nn.matmul
// CHECK: nn.reduce add({{.*}}) axes [1] : (tensor<1x256x512xf32>)
func.func @one_row_by_an_input(%x: tensor<1x256xf16>, %w: tensor<256x512xf16>) -> tensor<1x512xf32> {
  %0 = nn.matmul %x, %w : (tensor<1x256xf16>, tensor<256x512xf16>) -> tensor<1x512xf32>
  return %0 : tensor<1x512xf32>
}

// A row of the window, 7 pixels of 3 channels, is padded to three chunks. Each
// of those is stored as a plane.
// CHECK-LABEL: @first_layer
// CHECK: nn.pad {{.*}} -> tensor<1x224x112x24xf16>
// CHECK: nn.transpose {{.*}} {nn.stored} {{.*}} -> tensor<1x224x3x112x8xf16>
// CHECK: nn.conv {{.*}} low <3, 0, 0> {{.*}} strides = array<i64: 2, 1, 1>, window = array<i64: 7, 3, 1>
func.func @first_layer(%x: tensor<1x224x224x3xf16>, %w: tensor<7x7x3x64xf16>) -> tensor<1x112x112x64xf32> {
  %0 = nn.conv %x, %w low <3, 3> {window = array<i64: 7, 7>, strides = array<i64: 2, 2>,
      dilations = array<i64: 1, 1>, groups = 1}
      : (tensor<1x224x224x3xf16>, tensor<7x7x3x64xf16>) -> tensor<1x112x112x64xf32>
  return %0 : tensor<1x112x112x64xf32>
}
