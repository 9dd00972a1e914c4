PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal
# Most tests start gscheck afresh. Compiling it first saves each of them that work where Python writes no bytecode.
COMPILE := $(BIN)/python -m compileall -q gscheck

SUITES := core edge published resize roialign deformconv gradients affinegrid pad slice concat invalid

.PHONY: run test test-all test-exhaustive install-all lint suites baseline findings bench

run: $(VENV)/.run
	$(BIN)/gscheck run $(SUITES:%=--suite %) -b numpy -b ort --baseline bundled

test: $(VENV)/.test
	$(COMPILE)
	$(PYTEST) -m "not slow and not exhaustive"

# The slow tests and every optional backend too. None may be missing. .ci/run lists the system packages.
test-all: install-all
	$(COMPILE)
	GSCHECK_REQUIRE=all GSCHECK_OLD_ORT_PYTHON=$(abspath $(VENV))/old-ort/bin/python $(PYTEST) -m "not exhaustive"

# The sweeps that would take CI over 20 minutes.
test-exhaustive: install-all
	$(COMPILE)
	GSCHECK_REQUIRE=all $(PYTEST) -m exhaustive

install-all: $(VENV)/.all $(VENV)/old-ort/.done docs/examples/ort-web/node_modules

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

suites: $(VENV)/.run
	$(BIN)/python -m scripts.make_suites

baseline: $(VENV)/.all
	$(BIN)/python -m scripts.make_baseline

findings: $(VENV)/.all $(VENV)/runtimes/.done
	$(BIN)/python -m scripts.make_findings $(VENV)/runtimes/bin/python

bench: $(VENV)/.all $(VENV)/polygraphy/.done
	$(BIN)/python -m tests.benchmarks.speed
	$(BIN)/python -m tests.benchmarks.against_release
	$(BIN)/python -m tests.benchmarks.failing_runs
	$(BIN)/python -m tests.benchmarks.whole_model $(VENV)/polygraphy/bin/polygraphy
	$(BIN)/python -m tests.benchmarks.real_models
	$(BIN)/python -m tests.benchmarks.assert_conforms
	$(BIN)/python -m tests.benchmarks.bench_accuracy
	$(BIN)/python -m tests.benchmarks.soundness
	$(BIN)/python -m tests.benchmarks.resize_soundness
	$(BIN)/python -m tests.benchmarks.sum_soundness
	$(BIN)/python -m tests.benchmarks.suite_times
	$(BIN)/python -m tests.benchmarks.half_precision
	$(BIN)/python -m tests.benchmarks.strength
	$(BIN)/python -m tests.benchmarks.first_drafts
	$(BIN)/python -m tests.benchmarks.record $(VENV)/record-$(shell git rev-parse --short HEAD)
	$(BIN)/python -m tests.benchmarks.fuzzing
	$(BIN)/python -m tests.benchmarks.identify_libraries
	$(BIN)/python -m tests.benchmarks.without_catalogue $(VENV)/without-catalogue

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	$(COMPILE)
	touch $@

$(VENV)/.test: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev]'
	touch $@

$(VENV)/.all: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable '.[dev,torch,openvino,ort-webgpu]' opencv-python-headless pillow scipy tract
	$(COMPILE)
	touch $(VENV)/.run $(VENV)/.test $@

$(VENV)/old-ort/.done: | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet onnxruntime==1.16.3 'numpy<2'
	touch $@

# These runtimes are large, and only the findings page needs them.
$(VENV)/runtimes/.done: constraints.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt \
		apache-tvm iree-base-compiler iree-base-runtime mnn ncnn onnx
	touch $@

$(VENV)/polygraphy/.done: constraints.txt | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt polygraphy colored onnx onnxruntime onnx_graphsurgeon
	touch $@

docs/examples/ort-web/node_modules: docs/examples/ort-web/package.json
	cd $(@D) && npm install --silent --no-package-lock --ignore-scripts
	touch $@
