# The digits classifier as an ES module: `make` runs it in Node, and `make serve` in a browser.

ONNXC ?= $(firstword $(wildcard ../../build/bin/onnxc) onnxc)
OUT ?= ../../build/web

run: site
	node $(OUT)/classify.mjs

serve: site
	python3 -m http.server --bind 127.0.0.1 --directory $(OUT)

site:
	mkdir -p $(OUT)
	$(ONNXC) ../digits/digits.onnx -o $(OUT)/digits.mjs
	cp classify.mjs draw.mjs index.html $(OUT)

.PHONY: run serve site
