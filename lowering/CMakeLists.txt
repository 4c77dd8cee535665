add_subdirectory(onnx-to-nn)
