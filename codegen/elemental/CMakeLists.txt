onnxc_library(onnxc-elemental LINK onnxc-dialect-kernel)
