# Takes a keyword spotter from its ONNX file to firmware, and runs that under QEMU, with no C
# library and no heap. `make CPU=cortex-m55` does the same with Helium.

ONNXC ?= $(firstword $(wildcard ../../build/bin/onnxc) onnxc)
CLANG ?= clang-22
OUT ?= ../../build/cortex-m
CPU ?= cortex-m4

TARGET_cortex-m4 = thumbv7em-none-eabihf
BOARD_cortex-m4 = mps2-an386
TARGET_cortex-m55 = thumbv8.1m.main-none-eabihf
BOARD_cortex-m55 = mps3-an547

run:
	mkdir -p $(OUT)
	$(ONNXC) keywords.onnx -o $(OUT)/keywords.o --target $(TARGET_$(CPU)) --cpu $(CPU) \
	  --ram 8K --flash 24K --workspace-section .workspace
	$(CLANG) --target=$(TARGET_$(CPU)) -mcpu=$(CPU) -Os -Wall -Werror -ffreestanding -nostdlib \
	  -fuse-ld=lld -T board.ld -I$(OUT) main.c $(OUT)/keywords.o -o $(OUT)/firmware.elf
	qemu-system-arm -machine $(BOARD_$(CPU)) -display none -semihosting -kernel $(OUT)/firmware.elf
