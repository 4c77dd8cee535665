# Runs the digits classifier as WebAssembly with SIMD under Node.

ONNXC ?= $(firstword $(wildcard ../../build/bin/onnxc) onnxc)
CLANG ?= clang-22
OUT ?= ../../build/wasm

run:
	mkdir -p $(OUT)
	$(ONNXC) ../digits/digits.onnx -o $(OUT)/digits.o --target wasm32
	$(CLANG) --target=wasm32 -O2 -Wall -Werror -ffreestanding -nostdlib -Wl,--no-entry \
	  -I$(OUT) -I../digits exports.c $(OUT)/digits.o -o $(OUT)/digits.wasm
	node classify.mjs $(OUT)/digits.wasm
