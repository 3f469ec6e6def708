PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# This release's output imports under every protobuf from 3.20 on. Later ones' does not.
PROTOC_PACKAGE := grpcio-tools==1.62.3
PROTOC := .venv-protoc/bin/python -m grpc_tools.protoc -Iprotos protos/object_detection/protos/*.proto
# mkdocstrings formats signatures with ruff.
DOCS_PACKAGES := "mkdocs==1.*" "mkdocs-material==9.*" "mkdocstrings==1.*" "mkdocstrings-python==2.*" "ruff==0.*"

.PHONY: demo test test-end-to-end test-slow test-windows runtimes compat dist lint docs protos check-protos configs
.PHONY: bench bench-gpu bench-quantization bench-prepare bench-masks bench-start accuracy verify-weights
.PHONY: bench-predict bench-video bench-counting
.PHONY: bench-inspect bench-label-errors bench-convert bench-many-files
.PHONY: bench-onnx-quantization

demo: $(VENV)/.installed
	$(BIN)/object-detection demo

test: $(VENV)/.installed
	$(BIN)/pytest -n 2 --dist worksteal

test-end-to-end: $(VENV)/.installed
	$(BIN)/pytest -n 2 --dist loadgroup -m "end_to_end and not slow"

test-slow: $(VENV)/.installed
	$(BIN)/pytest -m slow -s

# Windows's Python and TensorFlow under Wine, installed under build/. ARGS replaces the usual tests.
test-windows: $(VENV)/.installed
	$(BIN)/python -m tools.windows $(ARGS)

# Every export in other people's runtimes, which are installed under build/. ONLY selects tests.
runtimes: $(VENV)/.installed
	$(BIN)/pytest -m "slow or not slow" -v tests/runtimes -k "$(ONLY)"

# ONLY=oldest or ONLY=newest runs one of the two.
compat: $(VENV)/.installed
	$(BIN)/pytest -m slow -s tests/slow/test_tarball.py -k "$(ONLY)"

dist: $(VENV)/.installed
	$(BIN)/python -m build --sdist

lint: $(VENV)/.installed check-protos
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The variable turns off the theme's notice of its end of life, which it prints on every build.
docs: .venv-docs/.installed
	NO_MKDOCS_2_WARNING=1 .venv-docs/bin/mkdocs build --strict

bench: $(VENV)/.installed
	$(BIN)/python -m benchmarks $(ARGS)

bench-gpu: $(VENV)/.installed
	if command -v nvidia-smi > /dev/null; then $(BIN)/python -m pip install --quiet --editable ".[gpu]"; fi
	$(BIN)/python -m benchmarks.gpu $(ARGS)

bench-quantization: $(VENV)/.installed
	$(BIN)/python -m benchmarks.quantization $(ARGS)

bench-onnx-quantization: $(VENV)/.installed
	$(BIN)/python -m benchmarks.onnx_quantization $(ARGS)

bench-prepare: $(VENV)/.installed
	$(BIN)/python -m benchmarks.preparation $(ARGS)

bench-masks: $(VENV)/.installed
	$(BIN)/python -m benchmarks.masks $(ARGS)

bench-inspect: $(VENV)/.installed
	$(BIN)/python -m benchmarks.inspection $(or $(ARGS),$(OBJECT_DETECTION_SHARED)/datasets/aquarium)

bench-label-errors: $(VENV)/.installed
	$(BIN)/python -m benchmarks.label_errors $(ARGS)

bench-convert: $(VENV)/.installed
	$(BIN)/python -m benchmarks.conversion $(ARGS)

bench-many-files: $(VENV)/.installed
	$(BIN)/python -m benchmarks.many_files $(ARGS)

# ARGS is an ONNX export and a video.
bench-video: $(VENV)/.installed
	$(BIN)/python -m benchmarks.video $(ARGS)

# ARGS is the run folder of `make demo`, or its export.
bench-counting: $(VENV)/.installed
	$(BIN)/python -m benchmarks.counting $(ARGS)

bench-start: $(VENV)/.installed
	$(BIN)/python -m benchmarks.starting $(ARGS)

bench-predict: $(VENV)/.installed
	$(BIN)/python -m benchmarks.prediction $(or $(ARGS),$(OBJECT_DETECTION_SHARED)/datasets/coco_val)

accuracy: $(VENV)/.installed
	$(BIN)/python -m benchmarks.accuracy $(ARGS)

# ARGS names the models. The default is all of them.
verify-weights: $(VENV)/.installed
	$(BIN)/python -m tools.verify_weights $(ARGS)

configs: $(VENV)/.installed
	$(BIN)/python -m tools.write_zoo_configs

protos: .venv-protoc/.installed
	$(PROTOC) --python_out=. --pyi_out=.

check-protos: .venv-protoc/.installed
	rm -rf build/protos && mkdir -p build/protos
	$(PROTOC) --python_out=build/protos --pyi_out=build/protos
	@diff -r -x __init__.py -x __pycache__ build/protos/object_detection/protos object_detection/protos \
		|| { echo "The generated code is stale: run 'make protos'."; exit 1; }

$(VENV)/.installed: pyproject.toml setup.py
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@

.venv-protoc/.installed:
	$(PYTHON) -m venv .venv-protoc
	.venv-protoc/bin/python -m pip install --quiet $(PROTOC_PACKAGE) "setuptools<81"
	touch $@

.venv-docs/.installed:
	$(PYTHON) -m venv .venv-docs
	.venv-docs/bin/python -m pip install --quiet $(DOCS_PACKAGES)
	touch $@
