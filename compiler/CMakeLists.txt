onnxc_library(onnxc-compiler LINK
  onnxc-lowering-onnx
  onnxc-messages
  onnxc-onnx-to-nn
  onnxc-dialect-schedule
  onnxc-target
  onnxc-emit
  onnxc-nn-passes
  onnxc-cpu
  onnxc-gpu
  onnxc-schedule
  $<LINK_ONLY:onnxc-shim>
)
set_property(SOURCE SavedIR.cpp PROPERTY COMPILE_DEFINITIONS ONNXC_VERSION="${PROJECT_VERSION}")
