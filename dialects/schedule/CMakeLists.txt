onnxc_dialect(Schedule schedule)
onnxc_library(onnxc-dialect-schedule LINK onnxc-dialect-cuda)
