onnxc_library(onnxc-compiler LINK
  onnxc-support
  onnxc-target
  onnxc-dialect-onnx
  onnxc-onnx-to-nn
)
