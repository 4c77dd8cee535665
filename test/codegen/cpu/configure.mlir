// DEFINE: %{configure} = --cpu-pack-weights --nn-fold-constants --nn-fuse --cpu-choose-levels --cpu-configure --mlir-print-local-scope
// RUN: onnxc-opt %s --set-target=cpu=x86-64-v3 %{configure} | FileCheck %s
// RUN: onnxc-opt %s --set-target=cpu=x86-64-v3,x86-64-v4 %{configure} | FileCheck %s --check-prefix=LEVELS
// RUN: onnxc-opt %s --set-target=cpu=x86-64-v2,x86-64-v3 %{configure} | FileCheck %s --check-prefix=SSE

// The bytes below add a level with VNNI before each of the two that were asked for.
// LEVELS: +avx512vnni{{.*}}+avxvnni

// 12 of AVX2's 16 registers hold sums, or 24 of AVX-512's 32. Floats skip the levels that only add VNNI.
// CHECK-LABEL: @fixed_rows
// CHECK: variants = [#nn.variant<[#cpu.config<algorithm = direct, rows = 6, columns = 16, microkernel = "fma"
// LEVELS-LABEL: @fixed_rows
// LEVELS: #nn.variant<when <-"$level" + 1>[#cpu.config<algorithm = direct, level = 1, rows = 6, columns = 64
// LEVELS-SAME: #nn.variant<[#cpu.config<algorithm = direct, level = 3, rows = 6, columns = 16
!w = tensor<256x256xf32>
func.func @fixed_rows(%x: tensor<168x256xf32>) -> tensor<168x256xf32> {
  %w = nn.constant dense<0.3> : !w
  %0 = nn.matmul %x, %w : (tensor<168x256xf32>, !w) -> tensor<168x256xf32>
  return %0 : tensor<168x256xf32>
}

// A single row gets a matrix-vector tile, which reads the same weights.
// CHECK-LABEL: @any_rows
// CHECK: #nn.variant<when <-n + 1>[#cpu.config<algorithm = direct, columns = 64, {{[^]]*}} panel = 16>
// CHECK-SAME: #nn.variant<[#cpu.config<algorithm = direct, rows = 6, columns = 16, {{[^]]*}} panel = 16>
// As the fallback of a better level, one without AVX has only the large tile.
// SSE-LABEL: @any_rows
// SSE: #nn.variant<when <-"$level" + 1, -n + 1>
// SSE-NOT: when <-n
// SSE: return
!any = tensor<?x256xf32, #nn.shape<n, 256>>
func.func @any_rows(%x: !any) -> !any {
  %w = nn.constant dense<0.3> : !w
  %0 = nn.matmul %x, %w : (!any, !w) -> !any
  return %0 : !any
}

// The bounds rule that case out.
// CHECK-LABEL: @many_rows
// CHECK-NOT: when
!many = tensor<?x256xf32, #nn.shape<n{16 to 512}, 256>>
func.func @many_rows(%x: !many) -> !many {
  %w = nn.constant dense<0.3> : !w
  %0 = nn.matmul %x, %w : (!many, !w) -> !many
  return %0 : !many
}

// Streamed audio has a frame or two at a time, each of many samples.
// CHECK-LABEL: @frames
// CHECK: #nn.variant<when <{{.*}} + {{[1-9][0-9]*}}>[#cpu.config<algorithm = direct_patches
!frames = tensor<?x?x128xf32, #nn.shape<b, floordiv(samples, 160), 128>>
func.func @frames(%x: !frames) -> !frames {
  %w = nn.constant dense<0.3> : tensor<3x128x128xf32>
  %0 = nn.conv %x, %w low <1> {window = array<i64: 3>, strides = array<i64: 1>,
      dilations = array<i64: 1>, groups = 1} : (!frames, tensor<3x128x128xf32>) -> !frames
  return %0 : !frames
}

// Winograd's larger weights do not pay on an image of a few pixels.
// CHECK-LABEL: @any_image
// CHECK: #nn.variant<when <{{.*}}>[#cpu.config<algorithm = direct_patches
// CHECK-SAME: #nn.variant<[#cpu.config<algorithm = winograd
!image = tensor<1x?x?x256xf32, #nn.shape<1, h, w, 256>>
func.func @any_image(%x: !image) -> !image {
  %w = nn.constant dense<0.3> : tensor<3x3x256x256xf32>
  %0 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!image, tensor<3x3x256x256xf32>) -> !image
  return %0 : !image
}

// Vectors along the result's rows would gather.
// CHECK-LABEL: @transposed
// CHECK: #cpu.config<algorithm = transpose>
func.func @transposed(%x: !w) -> !w {
  %0 = nn.transpose %x [1, 0] : (!w) -> !w
  %1 = nn.map exp(%0) : (!w) -> !w
  return %1 : !w
}

// Bytes are staged only on the levels without VNNI.
// LEVELS-LABEL: @bytes
// LEVELS: when <-"$level">[#cpu.config<algorithm = direct, rows = {{[^]]*}} group = 4>, block
// LEVELS-SAME: level = 1, {{[^]]*}} staging = widen
// LEVELS-SAME: level = 2, {{[^]]*}} group = 4>, block
// LEVELS-SAME: level = 3, {{[^]]*}} staging = widen
func.func @bytes(%x: tensor<48x64xui8>, %w: tensor<64x64xi8>) -> tensor<48x64xi32> {
  %0 = nn.map cast(%x) : (tensor<48x64xui8>) -> tensor<48x64xi32>
  %1 = nn.map cast(%w) : (tensor<64x64xi8>) -> tensor<64x64xi32>
  %2 = nn.matmul %0, %1 : (tensor<48x64xi32>, tensor<64x64xi32>) -> tensor<48x64xi32>
  return %2 : tensor<48x64xi32>
}
