onnxc_library(onnxc-onnx-to-nn LINK onnxc-dialect-onnx onnxc-dialect-nn onnxc-dialect-cuda)
target_compile_options(onnxc-onnx-to-nn PRIVATE -Wno-missing-designated-field-initializers)
