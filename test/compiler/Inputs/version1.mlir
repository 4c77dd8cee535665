#loc = loc(unknown)
module attributes {onnx.opsets = {ai.onnx = 18 : i64}, onnxc.options = {}, onnxc.phase = "import", onnxc.release = "0.3.0", onnxc.target = {adders = 0 : i64, cpu = "x86-64", fallbacks = "", features = "", fma = 0 : i64, halves_per_dot = 1 : i64, integers_per_dot = 2 : i64, l1_bytes = 32768 : i64, l2_bytes = 524288 : i64, pointer_bytes = 8 : i64, triple = "x86_64-pc-linux-gnu", vector_bytes = 16 : i64, vector_registers = 16 : i64}, onnxc.version = 1 : i64} {
  func.func @main(%arg0: tensor<?x2xf32, #nn.shape<N, 2>> {nn.name = "x"} loc(unknown)) -> (!onnx.value {nn.name = "y", onnx.declared = tensor<?x2xf32, #nn.shape<N, 2>>}) {
    %0 = "onnx.Relu"(%arg0) {onnx.names = ["a"]} : (tensor<?x2xf32, #nn.shape<N, 2>>) -> !onnx.value loc(#loc4)
    %1 = "onnx.Constant"() {onnx.names = ["two"], value = dense<2.000000e+00> : tensor<f32>} : () -> tensor<f32> loc(#loc2)
    %2 = "onnx.Mul"(%0, %1) {onnx.names = ["y"]} : (!onnx.value, tensor<f32>) -> !onnx.value loc(#loc5)
    return %2 : !onnx.value loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("Relu")
#loc2 = loc("initializer 'two'")
#loc3 = loc("Mul")
#loc4 = loc("a"(#loc1))
#loc5 = loc("y"(#loc3))
