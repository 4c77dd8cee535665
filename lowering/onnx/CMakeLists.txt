onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Onnx)
onnxc_library(onnxc-lowering-onnx LINK onnxc-dialect-onnx onnxc-dialect-nn onnxc-onnx-to-nn)

# Every weight passes through this search ten times.
set_source_files_properties(quantize/Nibbles.cpp PROPERTIES
  COMPILE_OPTIONS -O3 SKIP_PRECOMPILE_HEADERS ON)
