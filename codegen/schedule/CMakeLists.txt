onnxc_tablegen(Passes.td Passes.h.inc -gen-pass-decls -name Schedule)
onnxc_library(onnxc-schedule LINK onnxc-dialect-schedule onnxc-target)
