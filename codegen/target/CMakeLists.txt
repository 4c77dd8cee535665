onnxc_library(onnxc-target LINK onnxc-support)
