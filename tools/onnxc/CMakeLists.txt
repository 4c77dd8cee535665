onnxc_executable(onnxc LINK onnxc-compiler)
target_compile_definitions(onnxc PRIVATE ONNXC_VERSION="${PROJECT_VERSION}")
