"""A language model beside onnxruntime-genai and llama.cpp: speed, memory and accuracy."""
