onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Gpu)
onnxc_configuration(gpu)
onnxc_library(onnxc-gpu LINK onnxc-elemental onnxc-schedule onnxc-target)
