onnxc_dialect(Host host)
onnxc_library(onnxc-dialect-host LINK onnxc-dialect-kernel)
