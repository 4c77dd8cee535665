onnxc_executable(onnxc-opt LINK onnxc-compiler)
