onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name NN)
onnxc_library(onnxc-nn-passes LINK onnxc-dialect-nn onnxc-dialect-kernel onnxc-dialect-onnx)
