onnxc_library(onnxc-onnx-to-nn LINK onnxc-dialect-onnx onnxc-dialect-nn onnxc-dialect-kernel)
