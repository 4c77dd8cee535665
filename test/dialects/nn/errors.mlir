// RUN: onnxc-opt %s --split-input-file --verify-diagnostics

func.func @f() {
  // expected-error @+1 {{needs one value per element}}
  %0 = nn.extents <n> : tensor<2xi64>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs an axis of its result}}
  %0 = nn.iota 1 : tensor<2xi64>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs as many operands as its function takes}}
  %0 = nn.map add(%x) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs operands of its result's shape}}
  %0 = nn.map exp(%x) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs extents that stay or are 1}}
  %0 = nn.broadcast %x : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a result of its input's rank and element type}}
  %0 = nn.broadcast %x : (tensor<2xf32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @f(%x: tensor<6xf32>) {
  // expected-error @+1 {{needs as many elements as its input has}}
  %0 = nn.reshape %x : (tensor<6xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a permutation of its input's axes}}
  %0 = nn.transpose %x [0, 0] : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x2xf32>) {
  // expected-error @+1 {{needs a start and a step per axis}}
  %0 = nn.slice %x from <0> by <1> : (tensor<2x2xf32>) -> tensor<1x2xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs an amount per axis and a scalar fill}}
  %0 = nn.pad %x with %x low <1> : (tensor<2xf32>, tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs inputs of its result's rank}}
  %0 = nn.concat %x, %x axis 1 : (tensor<2xf32>, tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs inputs that add up to its result}}
  %0 = nn.concat %x, %x axis 0 : (tensor<2xf32>, tensor<2xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs an axis or a full index tensor for each axis of its input}}
  %0 = nn.gather %x[] axes [-1] : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs an extent of 1 on just the reduced axes}}
  %0 = nn.reduce add(%x) axes [0] : (tensor<2x3xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @f(%x: tensor<f32>) {
  // expected-error @+1 {{needs a last axis, and its input's shape}}
  %0 = nn.softmax %x : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%x: tensor<2x3xf32>) {
  // expected-error @+1 {{needs [..., M, K] and [..., K, N]}}
  %0 = nn.matmul %x, %x : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%x: tensor<1x4x2xf32>) {
  // expected-error @+1 {{needs a size, stride, dilation and pad per spatial axis}}
  %0 = nn.pool max(%x) low <0, 0> {window = array<i64: 1>, strides = array<i64: 1>, dilations = array<i64: 1>} : (tensor<1x4x2xf32>) -> tensor<1x4x2xf32>
  return
}

// -----

func.func @f(%x: tensor<1xi64>) {
  // expected-error @+1 {{needs one symbol per element}}
  nn.bind %x to <n + 1> else 1 : tensor<1xi64>
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs a block argument for each operand}}
  %0 = nn.kernel(%x) : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%a: tensor<3xf32>):
    nn.yield %a : tensor<3xf32>
  }
  return
}

// -----

func.func @f(%x: tensor<2xf32>) {
  // expected-error @+1 {{needs any inserts to lead from an input to its first result}}
  %0 = nn.kernel(%x) : (tensor<2xf32>) -> tensor<2xf32> {
  ^bb0(%a: tensor<2xf32>):
    %1 = nn.insert %a into %a from <0> by <1> : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
    %2 = nn.softmax %1 : (tensor<2xf32>) -> tensor<2xf32>
    nn.yield %2 : tensor<2xf32>
  }
  return
}

// -----

func.func @f(%c: tensor<i1>) {
  // expected-error @+1 {{needs a yield of one value per result}}
  %0 = nn.if %c binds <> : (tensor<i1>) -> tensor<i1> {
    nn.yield
  } else {
    nn.yield
  }
  return
}

// -----

func.func @f(%x: tensor<1x4x4x1xf32>, %w: tensor<1x16x1x1xf32>) {
  // expected-error @+1 {{needs two fallback tensors with winograd}}
  %0 = nn.conv %x, %w low <1, 1> {window = array<i64: 3, 3>, strides = array<i64: 1, 1>,
      dilations = array<i64: 1, 1>, groups = 1, packing = #nn.packing<layout = winograd, edge = 2>}
      : (tensor<1x4x4x1xf32>, tensor<1x16x1x1xf32>) -> tensor<1x4x4x1xf32>
  return
}

// -----

func.func @f(%x: tensor<2xf32>, %at: tensor<2xi64>) {
  // expected-error @+1 {{needs a scatter to write into an input}}
  %0 = nn.kernel(%x, %at) : (tensor<2xf32>, tensor<2xi64>) -> tensor<2xf32> {
  ^bb0(%a: tensor<2xf32>, %i: tensor<2xi64>):
    %1 = nn.map neg(%a) : (tensor<2xf32>) -> tensor<2xf32>
    %2 = nn.scatter %a into %1[%i] axes [-1] : (tensor<2xf32>, tensor<2xf32>, tensor<2xi64>) -> tensor<2xf32>
    nn.yield %2 : tensor<2xf32>
  }
  return
}

// -----

// Only rows can be appended, since the others must stay where they are.
func.func @f(%x: tensor<2x2xf32>, %column: tensor<2x1xf32>) {
  // expected-error @+1 {{its input's shape}}
  %0 = nn.insert %column into %x from <0, 2> by <1, 1> : (tensor<2x2xf32>, tensor<2x1xf32>) -> tensor<2x3xf32>
  return
}
