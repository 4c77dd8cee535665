add_subdirectory(fuzz)
add_subdirectory(onnxc)
add_subdirectory(onnxc-opt)
