add_subdirectory(onnxc)
add_subdirectory(onnxc-opt)
