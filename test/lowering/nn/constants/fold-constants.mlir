// RUN: onnxc-opt %s --nn-fold-constants | FileCheck %s

// CHECK-LABEL: @expression
// CHECK-NEXT: nn.constant dense<{{\[}}[1, 16], [4, 25], [9, 36], [-1, -1]]>
// CHECK-NEXT: return
func.func @expression() -> tensor<4x2xi32> {
  %w = nn.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi32>
  %fill = nn.constant dense<-1> : tensor<i32>
  %0 = nn.transpose %w [1, 0] : (tensor<2x3xi32>) -> tensor<3x2xi32>
  %1 = nn.map mul(%0, %0) : (tensor<3x2xi32>, tensor<3x2xi32>) -> tensor<3x2xi32>
  %2 = nn.pad %1 with %fill low <0, 0> : (tensor<3x2xi32>, tensor<i32>) -> tensor<4x2xi32>
  return %2 : tensor<4x2xi32>
}

// Division truncates, and neither zero nor overflow traps.
// CHECK-LABEL: @division
// CHECK-NEXT: nn.constant dense<[-3, 0, -2147483648]>
func.func @division() -> tensor<3xi32> {
  %a = nn.constant dense<[-7, 5, -2147483648]> : tensor<3xi32>
  %b = nn.constant dense<[2, 0, -1]> : tensor<3xi32>
  %0 = nn.map div(%a, %b) : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
  return %0 : tensor<3xi32>
}

// CHECK-LABEL: @broadcast_stays
// CHECK-NEXT: %[[SMALL:.*]] = nn.constant dense<{{\[}}[-1, -2]]>
// CHECK-NEXT: nn.broadcast %[[SMALL]]
func.func @broadcast_stays() -> tensor<3x2xi32> {
  %w = nn.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %0 = nn.map neg(%w) : (tensor<1x2xi32>) -> tensor<1x2xi32>
  %1 = nn.broadcast %0 : (tensor<1x2xi32>) -> tensor<3x2xi32>
  return %1 : tensor<3x2xi32>
}

// Eight bytes must not become four gigabytes.
// CHECK-LABEL: @no_inflation
// CHECK: nn.pad
func.func @no_inflation() -> tensor<1000000000xf32> {
  %w = nn.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %fill = nn.constant dense<0.0> : tensor<f32>
  %0 = nn.pad %w with %fill low <0> : (tensor<2xf32>, tensor<f32>) -> tensor<1000000000xf32>
  return %0 : tensor<1000000000xf32>
}
