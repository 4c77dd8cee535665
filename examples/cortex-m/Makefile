# Runs the digits classifier on a Cortex-M4 board under QEMU, with no C library and no heap.

ONNXC ?= $(firstword $(wildcard ../../build/bin/onnxc) onnxc)
CLANG ?= clang-22
OUT ?= ../../build/cortex-m
TARGET = thumbv7em-none-eabihf

run:
	mkdir -p $(OUT)
	$(ONNXC) ../digits/digits.onnx -o $(OUT)/digits.o --target $(TARGET) --cpu cortex-m4
	$(CLANG) --target=$(TARGET) -mcpu=cortex-m4 -Os -Wall -Werror -ffreestanding -nostdlib \
	  -fuse-ld=lld -T board.ld -I$(OUT) -I../digits main.c $(OUT)/digits.o -o $(OUT)/firmware.elf
	qemu-system-arm -machine mps2-an386 -display none -semihosting -kernel $(OUT)/firmware.elf
