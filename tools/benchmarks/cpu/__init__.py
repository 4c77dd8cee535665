"""Times networks on the CPU, beside ONNX Runtime and OpenVINO: `make bench`."""
