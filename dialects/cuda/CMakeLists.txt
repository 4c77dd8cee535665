onnxc_dialect(Cuda cuda)
onnxc_tablegen(Cuda.td CudaEnums.h.inc -gen-enum-decls)
onnxc_tablegen(Cuda.td CudaEnums.cpp.inc -gen-enum-defs)
onnxc_library(onnxc-dialect-cuda LINK onnxc-dialect-kernel)
