add_subdirectory(onnx)
add_subdirectory(onnx-to-nn)
add_subdirectory(nn)
