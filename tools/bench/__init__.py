"""Times onnxc beside ONNX Runtime and OpenVINO: `make bench`."""
