// DEFINE: %{generate} = --split-input-file --nn-fuse --gpu-configure --gpu-generate-kernels
// RUN: onnxc-opt %s --set-target=gpu=sm_80 %{generate} | FileCheck %s --check-prefixes=CHECK,AMPERE
// RUN: onnxc-opt %s --set-target=gpu=sm_90a %{generate} | FileCheck %s --check-prefixes=CHECK,HOPPER

// Accesses are whole chunks, except in the view that starts at an odd place.
// CHECK-LABEL: func.func private @elementwise_0
// CHECK: kernel.load {{.*}} {alignment = 16 : i64} : vector<4xf32>
// CHECK: kernel.load %{{.*}}[%{{.*}} : index] : vector<4xf32>
// CHECK: schedule.dispatch({{.*}}) [#schedule.call<@elementwise_0 symbols <> items <2>
func.func @main(%x: tensor<1024xf32>, %y: tensor<1025xf32>) -> tensor<1024xf32> {
  %0 = nn.slice %y from <1> by <1> : (tensor<1025xf32>) -> tensor<1024xf32>
  %1 = nn.map add(%x, %0) : (tensor<1024xf32>, tensor<1024xf32>) -> tensor<1024xf32>
  return %1 : tensor<1024xf32>
}

// -----

// On Hopper the weights are on their way before the previous kernel has ended.
// CHECK-LABEL: func.func private @matmul_0
// HOPPER-SAME: cuda.dependent_launch
// HOPPER: cuda.copy_async
// HOPPER: cuda.await_previous
// CHECK: cuda.copy_async
// CHECK: cuda.await_copies
// AMPERE: cuda.load_matrices
// AMPERE: cuda.mma f16
// HOPPER: cuda.group_mma f16
func.func @main(%x: tensor<4096x1024xf16>) -> tensor<4096x1024xf32> {
  %w = nn.constant dense<0.5> : tensor<1024x1024xf16>
  %0 = nn.matmul %x, %w {packing = #nn.packing<layout = transposed>}
      : (tensor<4096x1024xf16>, tensor<1024x1024xf16>) -> tensor<4096x1024xf32>
  return %0 : tensor<4096x1024xf32>
}

// -----

// The check stays on the device, and the gather does nothing once it has failed.
// CHECK-LABEL: func.func @main
// CHECK: schedule.dispatch{{.*}}@reduce_0{{.*}}schedule.takes_status
// CHECK: nn.bind {{.*}}schedule.deferred
// CHECK: schedule.dispatch{{.*}}@elementwise_1{{.*}}schedule.takes_status
func.func @main(%fits: tensor<8xi64>, %table: tensor<5xf32>, %indices: tensor<8xi64>) -> tensor<8xf32> {
  %0 = nn.reduce min(%fits) axes [0] : (tensor<8xi64>) -> tensor<1xi64>
  nn.bind %0 to <"$0"{1 to 1}> else 2 : tensor<1xi64>
  %1 = nn.gather %table[%indices] axes [-1] : (tensor<5xf32>, tensor<8xi64>) -> tensor<8xf32>
  return %1 : tensor<8xf32>
}

// -----

// Each variant is a function, and the dispatch has a call for each.
// CHECK-LABEL: func.func private @matmul_0(
// CHECK-NOT: cuda.mma
// CHECK: cuda.shuffle
// CHECK-LABEL: func.func private @matmul_0_1(
// CHECK: cuda.mma f16
// CHECK: schedule.dispatch({{.*}}) [#schedule.call<@matmul_0 when <-n + {{[0-9]}}>
// CHECK-SAME: #schedule.call<@matmul_0_1 when
!x = tensor<?x4096xf16, #nn.shape<n, 4096>>
!y = tensor<?x1024xf32, #nn.shape<n, 1024>>
func.func @main(%x: !x) -> !y {
  %w = nn.constant dense<0.5> : tensor<1024x4096xf16>
  %0 = nn.matmul %x, %w {packing = #nn.packing<layout = transposed>}
      : (!x, tensor<1024x4096xf16>) -> !y
  return %0 : !y
}

// -----

// A split is two launches, whose scratch memory holds the partial sums.
// CHECK-LABEL: func.func private @matmul_0(
// CHECK: cuda.mma f16
// CHECK-LABEL: func.func private @matmul_0_sequel(
// CHECK-COUNT-7: arith.addf
// CHECK: #schedule.call<@matmul_0 symbols <> items <16> cycles <0> scratch <16384>>
// CHECK-SAME: #schedule.call<@matmul_0_sequel symbols <> {{.*}} scratch <16384>>
func.func @main(%x: tensor<16x32768xf16>) -> tensor<16x32xf32> {
  %w = nn.constant dense<0.5> : tensor<32x32768xf16>
  %0 = nn.matmul %x, %w {packing = #nn.packing<layout = transposed>}
      : (tensor<16x32768xf16>, tensor<32x32768xf16>) -> tensor<16x32xf32>
  return %0 : tensor<16x32xf32>
}
