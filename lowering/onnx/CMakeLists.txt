onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Onnx)
onnxc_library(onnxc-lowering-onnx LINK onnxc-dialect-onnx onnxc-dialect-nn onnxc-onnx-to-nn)
