onnxc_library(onnxc-dialect-onnx LINK onnxc-support)
