PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
RAPIDS_VENV ?= .venv-rapids

.PHONY: demo test test-rapids lint wheel-check lowest-check bench bench-peers gpu-emulate gpu-check clean

demo: $(VENV)/.installed  ## The default study, on built-in synthetic flows
	$(BIN)/gpu-ids bench

test: $(VENV)/.dev  ## All tests that need no RAPIDS; the CUDA kernels run on a card, or emulated
	$(BIN)/pytest -n 2 -m "not rapids_wheels"

test-rapids: $(RAPIDS_VENV)/.installed  ## The rapids backend against the real wheels (2.4 GiB)
	$(RAPIDS_VENV)/bin/pytest tests/gpu -m rapids_wheels

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel-check: $(VENV)/.dev  ## Install the wheel outside the checkout and run the main job
	PYTHON=$(abspath $(BIN)/python) bash .ci/wheel-check

lowest-check:  ## Run the main job on the lowest versions that pyproject.toml allows
	PYTHON=$(PYTHON) bash .ci/lowest-check

bench: $(VENV)/.dev  ## Stage × backend × full or reduced features
	$(BIN)/pytest benchmarks -q --benchmark-columns=median,min,max --benchmark-autosave

bench-peers: $(VENV)/.peers  ## The cpu backend beside its peers; rewrites docs/performance.md
	$(BIN)/python -m benchmarks.peers $(ARGS)

gpu-emulate: $(VENV)/.dev  ## The default study on the compiled CUDA kernels, without a card
	$(BIN)/python -m tests.emulator.study $(ARGS)

gpu-check:  ## Parity and timings on a real card; installs nothing, and uses the active Python
	$(PYTHON) -m benchmarks.gpu_check $(ARGS)

clean:
	rm -rf $(VENV) $(RAPIDS_VENV) .venv-lowest build dist *.egg-info

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(VENV)/.peers: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable '.[peers]'
	touch $@

$(RAPIDS_VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(RAPIDS_VENV)
	$(RAPIDS_VENV)/bin/pip install --quiet --editable '.[rapids13]' pytest hypothesis
	touch $@
