onnxc_dialect(NN nn)
onnxc_tablegen(NNBase.td NNEnums.h.inc -gen-enum-decls)
onnxc_tablegen(NNBase.td NNEnums.cpp.inc -gen-enum-defs)
onnxc_tablegen(NNBase.td NNAttributes.h.inc -gen-attrdef-decls)
onnxc_tablegen(NNBase.td NNAttributes.cpp.inc -gen-attrdef-defs)
onnxc_tablegen(NNBase.td NNTypes.h.inc -gen-typedef-decls)
onnxc_tablegen(NNBase.td NNTypes.cpp.inc -gen-typedef-defs)
onnxc_library(onnxc-dialect-nn LINK onnxc-support)

# Every weight passes through these loops, so they are always fully optimized.
set_source_files_properties(Array.cpp Evaluate.cpp PROPERTIES
  COMPILE_OPTIONS -O2 SKIP_PRECOMPILE_HEADERS ON)
