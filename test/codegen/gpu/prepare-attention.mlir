// RUN: onnxc-opt %s --set-target=gpu=sm_80 --gpu-prepare-attention | FileCheck %s --check-prefixes=CHECK,AMPERE
// RUN: onnxc-opt %s --set-target=gpu=sm_60 --gpu-prepare-attention | FileCheck %s --check-prefixes=CHECK,PASCAL

!q = tensor<1x2x1x256xf32>
!k = tensor<1x1x9x256xf32>
!bound = tensor<1x2x1x1xi64>
!bias = tensor<1x2x1x9xf32>
!sink = tensor<1x2x1x1xf32>

// Tensor cores take the halves. Without them the operands stay floats, and
// heads this wide do not fit 48 KB of shared memory.
// CHECK-LABEL: @wide_heads
// AMPERE: nn.attention %arg0, %arg1, %arg1 from
// PASCAL-NOT: nn.attention
// PASCAL: nn.matmul
// PASCAL: nn.map exp
// PASCAL: nn.matmul
func.func @wide_heads(%q: tensor<1x2x1x256xf16>, %k: tensor<1x1x9x256xf16>,
                      %begin: !bound, %end: !bound, %bias: !bias, %sink: !sink) -> !q {
  %query = nn.map cast(%q) : (tensor<1x2x1x256xf16>) -> !q
  %key = nn.map cast(%k) : (tensor<1x1x9x256xf16>) -> !k
  %0 = nn.attention %query, %key, %key from %begin to %end bias %bias sink %sink
      {scale = 0.5, softcap = 0.0} : (!q, !k, !k, !bound, !bound, !bias, !sink) -> !q
  return %0 : !q
}
