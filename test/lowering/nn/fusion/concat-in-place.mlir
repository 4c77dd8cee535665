// RUN: onnxc-opt %s --nn-concat-in-place | FileCheck %s
// RUN: onnxc-opt %s --nn-concat-in-place --nn-fuse | FileCheck %s --check-prefix=FUSED

!m = tensor<16x16xf32>
!two = tensor<16x32xf32>
!three = tensor<16x48xf32>

// As in DenseNet, each layer reads all earlier ones. The shorter concat is a slice of the longer.
// CHECK-LABEL: @dense_block
// CHECK: %[[A:.*]] = nn.matmul
// CHECK: %[[EMPTY:.*]] = nn.empty
// CHECK: %[[ONE:.*]] = nn.insert %[[A]] into %[[EMPTY]] from <0, 0>
// CHECK: %[[TWO:.*]] = nn.insert %{{.*}} into %[[ONE]] from <0, 16>
// CHECK: %[[BOTH:.*]] = nn.slice %[[TWO]] from <0, 0> {{.*}} -> tensor<16x32xf32>
// CHECK: nn.matmul %[[BOTH]]
// CHECK: nn.insert %{{.*}} into %[[TWO]] from <0, 32>
// CHECK-NOT: nn.concat
// FUSED-LABEL: @dense_block
// FUSED-COUNT-3: nn.kernel
// FUSED-NOT: nn.kernel
func.func @dense_block(%x: !m, %w: tensor<32x16xf32>) -> !three {
  %a = nn.matmul %x, %x : (!m, !m) -> !m
  %b = nn.matmul %a, %x : (!m, !m) -> !m
  %ab = nn.concat %a, %b axis 1 : (!m, !m) -> !two
  %c = nn.matmul %ab, %w : (!two, tensor<32x16xf32>) -> !m
  %abc = nn.concat %a, %b, %c axis 1 : (!m, !m, !m) -> !three
  return %abc : !three
}

// The product's kernel stores its own half and the half that passes by, alternately.
// CHECK-LABEL: @shuffle
// FUSED-LABEL: @shuffle
// FUSED: nn.matmul
// FUSED-NEXT: nn.insert {{.*}} from <0, 1> by <1, 2>
// FUSED-NEXT: nn.insert {{.*}} from <0, 0> by <1, 2>
// FUSED-NOT: nn.kernel
func.func @shuffle(%x: !m) -> !two {
  %a = nn.matmul %x, %x : (!m, !m) -> !m
  %0 = nn.concat %x, %a axis 1 : (!m, !m) -> !two
  %1 = nn.reshape %0 : (!two) -> tensor<16x2x16xf32>
  %2 = nn.transpose %1 [0, 2, 1] : (tensor<16x2x16xf32>) -> tensor<16x16x2xf32>
  %3 = nn.reshape %2 : (tensor<16x16x2xf32>) -> !two
  return %3 : !two
}

// The map can read %x where it is, so copying it would be a loss.
// CHECK-LABEL: @read_in_parts
// CHECK: nn.concat
// FUSED-LABEL: @read_in_parts
func.func @read_in_parts(%x: !m) -> !two {
  %a = nn.matmul %x, %x : (!m, !m) -> !m
  %0 = nn.concat %x, %a axis 1 : (!m, !m) -> !two
  %1 = nn.map exp(%0) : (!two) -> !two
  return %1 : !two
}

// The result's size is unknown until the bind, so the first part waits for that.
// CHECK-LABEL: @after_a_bind
// CHECK: nn.bind
// CHECK: nn.empty
!some = tensor<?x16xf32, #nn.shape<n, 16>>
!all = tensor<?x16xf32, #nn.shape<n + 16, 16>>
func.func @after_a_bind(%x: !m, %count: tensor<1xi64>) -> !all {
  %a = nn.matmul %x, %x : (!m, !m) -> !m
  nn.bind %count to <n> else 1 : tensor<1xi64>
  %b = nn.slice %x from <0, 0> by <1, 1> : (!m) -> !some
  %0 = nn.concat %a, %b axis 0 : (!m, !some) -> !all
  return %0 : !all
}
