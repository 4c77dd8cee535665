onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Cpu)
onnxc_configuration(cpu)
onnxc_library(onnxc-cpu LINK onnxc-elemental onnxc-schedule onnxc-target)
