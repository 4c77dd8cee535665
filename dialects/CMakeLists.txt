add_subdirectory(onnx)
add_subdirectory(nn)
add_subdirectory(kernel)
add_subdirectory(schedule)
