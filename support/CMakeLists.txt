onnxc_library(onnxc-support)

# Code generation spends much of its time in the arithmetic of extents.
target_compile_options(onnxc-support PRIVATE -O2)
