#loc = loc(unknown)
module attributes {onnx.opsets = {ai.onnx = 18 : i64}, onnxc.options = {"--dim" = [["N", 1, 4]], "--layout" = 1 : i64, "--precision" = 3 : i64, "-O0" = 0 : i64}, onnxc.phase = "import", onnxc.release = "0.1.0", onnxc.target = {cpu = "x86-64", fallbacks = "", features = "", fma = 0 : i64, halves_per_dot = 1 : i64, integers_per_dot = 2 : i64, l1_bytes = 32768 : i64, l2_bytes = 524288 : i64, pointer_bytes = 8 : i64, triple = "x86_64-pc-linux-gnu", vector_bytes = 16 : i64, vector_registers = 16 : i64}, onnxc.version = 1 : i64} {
  func.func @main(%arg0: tensor<?x2xf32, #nn.shape<N{1 to 4}, 2>> {nn.name = "x"} loc(unknown)) -> (!onnx.value {nn.name = "y", onnx.declared = tensor<?x2xf32, #nn.shape<N{1 to 4}, 2>>}) {
    %0 = "onnx.Relu"(%arg0) {onnx.names = ["r"]} : (tensor<?x2xf32, #nn.shape<N{1 to 4}, 2>>) -> !onnx.value loc(#loc3)
    %1 = "onnx.Add"(%0, %0) {onnx.names = ["y"]} : (!onnx.value, !onnx.value) -> !onnx.value loc(#loc4)
    return %1 : !onnx.value loc(#loc)
  } loc(#loc)
} loc(#loc)
#loc1 = loc("Relu")
#loc2 = loc("Add")
#loc3 = loc("r"(#loc1))
#loc4 = loc("y"(#loc2))
