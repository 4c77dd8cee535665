// RUN: onnxc-opt %s --split-input-file --cpu-pack-weights --nn-fuse --cpu-configure --cpu-generate-kernels | FileCheck %s
// RUN: onnxc-opt %s --split-input-file --cpu-pack-weights=plain --nn-fuse --cpu-configure=plain --cpu-generate-kernels=plain | FileCheck %s --check-prefix=PLAIN

// PLAIN-NOT: vector<

// The axes merge into one run of whole vectors, and a masked tail.
// CHECK-LABEL: func.func private @elementwise_0
// CHECK: scf.for
// CHECK: kernel.load %{{.*}}[%{{.*}} : index] : vector<16xf32>
// CHECK: kernel.load %{{.*}}[%{{.*}} : index] if %{{.*}} : vector<16xf32>
// CHECK: schedule.dispatch{{.*}}@elementwise_0 symbols <n>
!t = tensor<?x3xf32, #nn.shape<n, 3>>
func.func @main(%x: !t) -> !t {
  %0 = nn.map exp(%x) : (!t) -> !t
  return %0 : !t
}

// -----

// Twelve sums stay in registers, and kernels that are alike share a function.
// CHECK-LABEL: func.func private @matmul_0
// CHECK: %{{.*}}:12 = scf.for {{.*}} iter_args
// CHECK: math.fma {{.*}} : vector<8xf32>
// CHECK-NOT: func.func private
// CHECK-COUNT-2: schedule.dispatch{{.*}}@matmul_0
!m = tensor<12x16xf32>
func.func @main(%x: !m, %w: tensor<16x16xf32>) -> !m {
  %0 = nn.matmul %x, %w : (!m, tensor<16x16xf32>) -> !m
  %1 = nn.matmul %0, %w : (!m, tensor<16x16xf32>) -> !m
  return %1 : !m
}

// -----

// Rows are the items, and each worker has a row of scratch memory.
// CHECK: schedule.dispatch{{.*}}@softmax_0 symbols <> items <5> cycles <{{.*}}> scratch <192>
func.func @main(%x: tensor<5x37xf32>) -> tensor<5x37xf32> {
  %0 = nn.softmax %x : (tensor<5x37xf32>) -> tensor<5x37xf32>
  return %0 : tensor<5x37xf32>
}

// -----

// What the symbols are called does not make kernels differ; their ranges do.
// CHECK: schedule.dispatch{{.*}}@elementwise_0 symbols <a>
// CHECK: schedule.dispatch{{.*}}@elementwise_0 symbols <b>
// CHECK: schedule.dispatch{{.*}}@elementwise_1 symbols <c{1 to 9}>
!a = tensor<?xf32, #nn.shape<a>>
!b = tensor<?xf32, #nn.shape<b>>
!c = tensor<?xf32, #nn.shape<c{1 to 9}>>
func.func @main(%a: !a, %b: !b, %c: !c) -> (!a, !b, !c) {
  %0 = nn.map exp(%a) : (!a) -> !a
  %1 = nn.map exp(%b) : (!b) -> !b
  %2 = nn.map exp(%c) : (!c) -> !c
  return %0, %1, %2 : !a, !b, !c
}

// -----

// Threads share the columns of one block of patches, which each transforms once.
// CHECK: schedule.dispatch{{.*}}@conv_{{.*}}clears_scratch
!image = tensor<1x16x16x128xf32>
func.func @main(%x: !image) -> !image {
  %w = nn.constant dense<0.3> : tensor<3x3x128x128xf32>
  %0 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1} : (!image, tensor<3x3x128x128xf32>) -> !image
  return %0 : !image
}
