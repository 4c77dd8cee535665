onnxc_library(onnxc-support)
