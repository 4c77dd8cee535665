add_subdirectory(onnxc-opt)
