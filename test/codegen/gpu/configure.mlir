// DEFINE: %{fuse} = --gpu-pack-weights --nn-fuse --mlir-print-local-scope
// RUN: onnxc-opt %s --set-target=gpu=sm_80 %{fuse} --gpu-configure | FileCheck %s
// RUN: onnxc-opt %s --set-target=gpu=sm_90a %{fuse} --gpu-configure | FileCheck %s --check-prefix=HOPPER
// RUN: onnxc-opt %s %{fuse} --gpu-configure=tf32 | FileCheck %s --check-prefix=TF32
// RUN: onnxc-opt %s %{fuse} --gpu-configure=candidate=0 | FileCheck %s --check-prefix=FORCED

// Plenty of blocks can have large tiles.
// CHECK-LABEL: @large
// CHECK: variants = [#nn.variant<[#gpu.config<algorithm = tiles, multiplier = mma, rows = 128, columns = 128, depth = 64, warp_rows = 64, warp_columns = 64, stages =
// HOPPER: algorithm = tiles, multiplier = wgmma, rows = 128
// FORCED: algorithm = tiles, multiplier = mma, rows = 16, columns = 16
func.func @large(%x: tensor<4096x1024xf16>) -> tensor<4096x2048xf32> {
  %w = nn.constant dense<0.5> : tensor<1024x2048xf16>
  %0 = nn.matmul %x, %w : (tensor<4096x1024xf16>, tensor<1024x2048xf16>) -> tensor<4096x2048xf32>
  return %0 : tensor<4096x2048xf32>
}

// Tensor cores take f32 only if they may round it.
// CHECK-LABEL: @floats
// CHECK: algorithm = tiles, rows =
// TF32-LABEL: @floats
// TF32: algorithm = tiles, multiplier = mma
func.func @floats(%x: tensor<512x512xf32>) -> tensor<512x512xf32> {
  %w = nn.constant dense<0.5> : tensor<512x512xf32>
  %0 = nn.matmul %x, %w : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  return %0 : tensor<512x512xf32>
}

// From dot products for a row or two, by small tiles, to large ones.
// CHECK-LABEL: @dynamic_rows
// CHECK: variants = [#nn.variant<when <-n + {{[1-4]}}>[#gpu.config<algorithm = dot_products,
// CHECK-SAME: #nn.variant<when <-n + {{[0-9]+}}>[#gpu.config<algorithm = tiles, multiplier = mma, rows = 16,
// CHECK-SAME: #nn.variant<[#gpu.config<algorithm = tiles, multiplier = mma, rows = 128, columns = 128,
// A forced candidate serves all sizes.
// FORCED-LABEL: @dynamic_rows
// FORCED: variants = [#nn.variant<[#gpu.config
!x = tensor<?x4096xf16, #nn.shape<n, 4096>>
!y = tensor<?x1024xf32, #nn.shape<n, 1024>>
func.func @dynamic_rows(%x: !x) -> !y {
  %w = nn.constant dense<0.5> : tensor<4096x1024xf16>
  %0 = nn.matmul %x, %w : (!x, tensor<4096x1024xf16>) -> !y
  return %0 : !y
}

// Two tiles would leave the GPU idle, so blocks share the depth. With rows
// enough to fill it, partial sums would only be in the way.
// CHECK-LABEL: @deep
// CHECK: #nn.variant<when <-n + {{[0-9]+}}>[#gpu.config<algorithm = tiles, {{[^>]*}} split = 8
// CHECK-SAME: #nn.variant<[#gpu.config<algorithm = tiles,
// CHECK-NOT: split
// CHECK: nn.matmul
!deep = tensor<?x32768xf16, #nn.shape<n, 32768>>
!narrow = tensor<?x32xf32, #nn.shape<n, 32>>
func.func @deep(%x: !deep) -> !narrow {
  %w = nn.constant dense<0.5> : tensor<32768x32xf16>
  %0 = nn.matmul %x, %w : (!deep, tensor<32768x32xf16>) -> !narrow
  return %0 : !narrow
}

// No code is spent on sizes outside the bounds.
// CHECK-LABEL: @bounded_rows
// CHECK-NOT: dot_products
// CHECK: #nn.variant<[#gpu.config<algorithm = tiles, multiplier = mma, rows = 16,
!few = tensor<?x4096xf16, #nn.shape<m{8 to 16}, 4096>>
!fewResults = tensor<?x1024xf32, #nn.shape<m{8 to 16}, 1024>>
func.func @bounded_rows(%x: !few, %w: tensor<4096x1024xf16>) -> !fewResults {
  %0 = nn.matmul %x, %w : (!few, tensor<4096x1024xf16>) -> !fewResults
  return %0 : !fewResults
}

// A few long rows get as many threads as a block can have, and many rows fewer.
// CHECK-LABEL: @softmax
// CHECK: #nn.variant<when <-n + {{[0-9]+}}>[#gpu.config<algorithm = rows, team = 512, width = 4, unroll = 4>]>
// CHECK-SAME: #nn.variant<[#gpu.config<algorithm = rows, team = {{(8|16|32)}},
!logits = tensor<?x32768xf32, #nn.shape<n, 32768>>
func.func @softmax(%x: !logits) -> !logits {
  %0 = nn.softmax %x : (!logits) -> !logits
  return %0 : !logits
}

// Eight teams with vectors of 16 bytes read one cache line together.
// CHECK-LABEL: @column_sums
// CHECK: algorithm = reduce, {{.*}}interleave = 8, width = 4
func.func @column_sums(%x: tensor<512x65536xf32>) -> tensor<1x65536xf32> {
  %0 = nn.reduce add(%x) axes [0] : (tensor<512x65536xf32>) -> tensor<1x65536xf32>
  return %0 : tensor<1x65536xf32>
}

// Only a large image has threads to spare for runs of pixels.
// CHECK-LABEL: @pools
// CHECK: #gpu.config<algorithm = window, width = 4>
// CHECK: #gpu.config<algorithm = window, run = 4, width = 4>
func.func @pools(%small: tensor<1x10x10x64xf32>, %large: tensor<64x58x58x64xf32>)
    -> (tensor<1x8x8x64xf32>, tensor<64x56x56x64xf32>) {
  %0 = nn.pool max(%small) low <0, 0> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>} : (tensor<1x10x10x64xf32>) -> tensor<1x8x8x64xf32>
  %1 = nn.pool max(%large) low <0, 0> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>} : (tensor<64x58x58x64xf32>) -> tensor<64x56x56x64xf32>
  return %0, %1 : tensor<1x8x8x64xf32>, tensor<64x56x56x64xf32>
}

// The input is contiguous along the result's first axis.
// CHECK-LABEL: @transpose
// CHECK: #gpu.config<algorithm = elementwise, thread_axis = 0, width = 8, fast_math = true>
func.func @transpose(%x: tensor<256x512xf16>) -> tensor<512x256xf16> {
  %0 = nn.transpose %x [1, 0] : (tensor<256x512xf16>) -> tensor<512x256xf16>
  return %0 : tensor<512x256xf16>
}
