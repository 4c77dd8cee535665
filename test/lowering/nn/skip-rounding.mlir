// RUN: onnxc-opt %s --split-input-file --nn-skip-rounding | FileCheck %s
// RUN: onnxc-opt %s --split-input-file --nn-fuse --nn-skip-rounding | FileCheck %s --check-prefix=FUSED

// Only the rounding of the output remains.
// CHECK: %[[EXP:.*]] = nn.map exp
// CHECK-NEXT: %[[FLAT:.*]] = nn.reshape %[[EXP]] : (tensor<2x4xf32>) -> tensor<8xf32>
// CHECK-NEXT: %[[ROOT:.*]] = nn.map sqrt(%[[FLAT]])
// CHECK-NEXT: nn.map cast(%[[ROOT]])
// FUSED: nn.kernel
// FUSED: %[[EXP:.*]] = nn.map exp
// FUSED-NEXT: %[[FLAT:.*]] = nn.reshape %[[EXP]]
// FUSED-NEXT: nn.map sqrt(%[[FLAT]])
func.func @main(%x: tensor<2x4xf32>) -> tensor<8xf16> {
  %0 = nn.map exp(%x) : (tensor<2x4xf32>) -> tensor<2x4xf32>
  %1 = nn.map cast(%0) : (tensor<2x4xf32>) -> tensor<2x4xf16>
  %2 = nn.reshape %1 : (tensor<2x4xf16>) -> tensor<8xf16>
  %3 = nn.map cast(%2) : (tensor<8xf16>) -> tensor<8xf32>
  %4 = nn.map sqrt(%3) : (tensor<8xf32>) -> tensor<8xf32>
  %5 = nn.map cast(%4) : (tensor<8xf32>) -> tensor<8xf16>
  return %5 : tensor<8xf16>
}

// -----

// The model's own Cast rounds.
// CHECK: %[[HALF:.*]] = nn.map narrow
// CHECK-NEXT: nn.map cast(%[[HALF]])
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %0 = nn.map narrow(%x) : (tensor<4xf32>) -> tensor<4xf16>
  %1 = nn.map cast(%0) : (tensor<4xf16>) -> tensor<4xf32>
  return %1 : tensor<4xf32>
}

// -----

// A concat is done in f32, unless an output needs it in halves.
// CHECK: func.func @main(%[[PAST:.*]]: tensor<4xf16>, %[[NEW:.*]]: tensor<4xf32>)
// CHECK: %[[WIDE:.*]] = nn.map cast(%[[PAST]])
// CHECK-NEXT: %[[JOINED:.*]] = nn.concat %[[WIDE]], %[[NEW]]
// CHECK-NEXT: %[[CACHE:.*]] = nn.concat {{.*}} -> tensor<8xf16>
// CHECK-NEXT: %[[READ:.*]] = nn.map cast(%[[CACHE]])
// CHECK-NEXT: return %[[JOINED]], %[[CACHE]], %[[READ]]
func.func @main(%past: tensor<4xf16>, %new: tensor<4xf32>) -> (tensor<8xf32>, tensor<8xf16>, tensor<8xf32>) {
  %0 = nn.map cast(%new) : (tensor<4xf32>) -> tensor<4xf16>
  %1 = nn.concat %past, %0 axis 0 : (tensor<4xf16>, tensor<4xf16>) -> tensor<8xf16>
  %2 = nn.map cast(%1) : (tensor<8xf16>) -> tensor<8xf32>
  %3 = nn.concat %past, %0 axis 0 : (tensor<4xf16>, tensor<4xf16>) -> tensor<8xf16>
  %4 = nn.map cast(%3) : (tensor<8xf16>) -> tensor<8xf32>
  return %2, %3, %4 : tensor<8xf32>, tensor<8xf16>, tensor<8xf32>
}
