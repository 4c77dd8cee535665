# Builds the digits classifier with plain Make, given an installed onnxc that pkg-config can find.

HERE := $(dir $(lastword $(MAKEFILE_LIST)))
ONNXC ?= $(shell pkg-config --variable=onnxc onnxc)
vpath %.onnx $(HERE)../digits
vpath %.c $(HERE)../digits

# The libraries are the shim's. A model that uses no threads, GPU or external weights needs only -lm.
CPPFLAGS += -I. $(shell pkg-config --cflags onnxc)
LDLIBS += $(shell pkg-config --libs onnxc)

classify: classify.o digits.o
classify.o: digits.h

# One run makes both files. The .d file names the model's external data.
%.o %.h: %.onnx
	$(ONNXC) $< -o $*.o --depfile $*.d

-include digits.d
