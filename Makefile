# The everyday commands. Each installs and builds what it needs; docs/development.md has more.

BUILD ?= build
JOBS ?= $(shell nproc 2>/dev/null || echo 2)
BENCH_PYTHON ?= .venv-bench/bin/python

export ONNXC_BUILD_DIR := $(abspath $(BUILD))
tool = $$(command -v $(1)-22 || echo $(1))
run_bench_module = PYTHONPATH=tools:tools/python $(BENCH_PYTHON) -m
sources = $$(find $(wildcard support dialects lowering codegen compiler runtime-support tools \
  test examples) -name '*.c' -o -name '*.cpp' -o -name '*.h')

.PHONY: build setup setup-bench test demo wheel bench bench-scenarios bench-language check-gpu \
  bench-web check-gpu-counts check-models check-architectures check-exporters check-quantization \
  bench-mcu lint format clean

build: $(BUILD)/build.ninja
	cmake --build $(BUILD) --parallel $(JOBS)

$(BUILD)/build.ninja: | setup
	cmake -S . -B $(BUILD) -G Ninja -DPython3_EXECUTABLE="$(CURDIR)/.venv/bin/python" \
	  -DCMAKE_C_COMPILER=$(call tool,clang) -DCMAKE_CXX_COMPILER=$(call tool,clang++) $(CMAKE_FLAGS)

setup:
	@tools/setup.sh

setup-bench: setup
	@$(if $(filter .venv-bench/%,$(BENCH_PYTHON)),tools/setup.sh bench)

test: build
	.venv/bin/lit -sv -j $(JOBS) $(BUILD)/test
	.venv/bin/python -m pytest -q -n $(JOBS) $(ARGS)

demo: build
	@mkdir -p $(BUILD)/demo
	$(BUILD)/bin/onnxc examples/digits/digits.onnx -o $(BUILD)/demo/digits.o
	$(CC) -std=c99 -Wall -Werror -I$(BUILD)/demo examples/digits/classify.c \
	  $(BUILD)/demo/digits.o -lm -o $(BUILD)/demo/classify
	$(BUILD)/demo/classify

wheel: build
	.venv/bin/python tools/build_wheel.py dist

bench: build setup-bench
	$(run_bench_module) benchmarks.cpu --folder $(BUILD)/bench $(ARGS)

bench-scenarios: build setup-bench
	$(run_bench_module) benchmarks.scenarios --folder $(BUILD)/bench --cache $(BUILD)/pretrained $(ARGS)

bench-language: build setup-bench
	$(run_bench_module) benchmarks.language --folder $(BUILD)/bench $(ARGS)

bench-web: build setup-bench
	$(run_bench_module) benchmarks.web --folder $(BUILD)/bench $(ARGS)

bench-mcu: build
	PYTHONPATH=tools:tools/python .venv/bin/python -m benchmarks.mcu --folder $(BUILD)/bench-mcu $(ARGS)

check-gpu: build setup-bench
	$(BENCH_PYTHON) tools/gpu_check --folder $(BUILD)/gpu-check $(ARGS)

check-gpu-counts: build
	PYTHONPATH=tools:tools/python:test/e2e .venv/bin/python test/gpu/count_kernels.py $(ARGS)

check-models: build setup-bench
	$(run_bench_module) pretrained --cache $(BUILD)/pretrained $(ARGS)

check-architectures: build setup-bench
	$(run_bench_module) pretrained.architectures --cache $(BUILD)/architectures $(ARGS)

check-exporters: build setup-bench
	@tools/setup.sh tensorflow
	$(run_bench_module) exporters --cache $(BUILD)/exporters $(ARGS)

check-quantization: build setup-bench
	$(run_bench_module) pretrained.quantized --cache $(BUILD)/pretrained $(ARGS)

# These checks walk all of MLIR's headers again for each file, which takes four times as long as
# all the others together. `make lint SLOW_CHECKS=` runs them too.
SLOW_CHECKS ?= readability-identifier-naming readability-misleading-indentation \
  bugprone-infinite-loop bugprone-integer-division bugprone-swapped-arguments \
  bugprone-unused-raii bugprone-use-after-move misc-redundant-expression

# The examples need generated headers, so their tests run clang-tidy on them.
lint: build
	$(call tool,clang-format) --dry-run --Werror $(sources)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	.venv/bin/python tools/check_includes.py
	printf '%s\n' $(sources) | grep -E '\.cpp$$|^runtime-support/.*\.c$$' | grep -v ^examples/ | \
	  xargs -P $(JOBS) -n 1 $(call tool,clang-tidy) --quiet -p $(BUILD) \
	    --checks="$$(echo $(SLOW_CHECKS:%=-%) | tr ' ' ,)"

format: setup
	$(call tool,clang-format) -i $(sources)
	.venv/bin/ruff check --fix-only --quiet
	.venv/bin/ruff format --quiet

clean:
	rm -rf $(BUILD) dist
