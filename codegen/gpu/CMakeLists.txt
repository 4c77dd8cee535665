onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Gpu)
onnxc_library(onnxc-gpu LINK onnxc-elemental onnxc-schedule onnxc-target)
