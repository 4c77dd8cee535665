onnxc_dialect(Kernel kernel)
onnxc_tablegen(Kernel.td KernelTypes.h.inc -gen-typedef-decls)
onnxc_tablegen(Kernel.td KernelTypes.cpp.inc -gen-typedef-defs)
onnxc_library(onnxc-dialect-kernel LINK onnxc-dialect-nn)
