// RUN: onnxc-opt %s --cpu-pack-weights --nn-fold-constants --nn-fuse --cpu-configure | FileCheck %s

// Four neighbouring k share a word. Two weights of 64 and inputs of 255 just fit 16 bits.
// CHECK-LABEL: @small_weights
// CHECK: microkernel = "pmaddubsw"
// CHECK: nn.matmul {{.*}}group = 4>} : (tensor<20x64xui8>, tensor<1x16x64xi8>) -> tensor<20x16xi32>
func.func @small_weights(%x: tensor<20x64xui8>) -> tensor<20x16xi32> {
  %w = nn.constant dense<64> : tensor<64x16xi8>
  %0 = nn.map cast(%x) : (tensor<20x64xui8>) -> tensor<20x64xi32>
  %1 = nn.map cast(%w) : (tensor<64x16xi8>) -> tensor<64x16xi32>
  %2 = nn.matmul %0, %1 : (tensor<20x64xi32>, tensor<64x16xi32>) -> tensor<20x16xi32>
  return %2 : tensor<20x16xi32>
}

// CHECK-LABEL: @large_weights
// CHECK: staging = widen
func.func @large_weights(%x: tensor<20x64xui8>) -> tensor<20x16xi32> {
  %w = nn.constant dense<65> : tensor<64x16xi8>
  %0 = nn.map cast(%x) : (tensor<20x64xui8>) -> tensor<20x64xi32>
  %1 = nn.map cast(%w) : (tensor<64x16xi8>) -> tensor<64x16xi32>
  %2 = nn.matmul %0, %1 : (tensor<20x64xi32>, tensor<64x16xi32>) -> tensor<20x16xi32>
  return %2 : tensor<20x16xi32>
}

// A zero point of 0 forecasts small bytes.
// CHECK-LABEL: @after_relu
// CHECK: staging = defer_inputs
func.func @after_relu(%x: tensor<20x64xf32>, %scale: tensor<20x64xf32>, %w: tensor<64x16xi8>) -> tensor<20x16xi32> {
  %zero = nn.constant dense<0> : tensor<20x64xui8>
  %levels = nn.map quantize(%scale, %zero, %x) : (tensor<20x64xf32>, tensor<20x64xui8>, tensor<20x64xf32>) -> tensor<20x64xui8>
  %0 = nn.map cast(%levels) : (tensor<20x64xui8>) -> tensor<20x64xi32>
  %1 = nn.map cast(%w) : (tensor<64x16xi8>) -> tensor<64x16xi32>
  %2 = nn.matmul %0, %1 : (tensor<20x64xi32>, tensor<64x16xi32>) -> tensor<20x16xi32>
  return %2 : tensor<20x16xi32>
}
