onnxc_library(onnxc-compiler LINK
  onnxc-support
  onnxc-dialect-onnx
)
