PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

.PHONY: demo test test-quick lint pytorch clean

demo: $(VENV)/.installed
	$(BIN)/python examples/fashion/demo.py

# Many tests start Python again, which bytecode speeds up. Each worker has a core, so BLAS needs no threads.
PYTEST = $(BIN)/python -m compileall -q nntool && OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -n 2 --dist worksteal

test: lint
	$(PYTEST)

test-quick: $(VENV)/.installed-for-tests
	$(PYTEST) --quick

lint: $(VENV)/.installed-for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32
	$(BIN)/lint-imports --no-logo

# Without this, the test of the example notebook is skipped.
pytorch: $(VENV)/.installed-for-tests
	$(BIN)/pip install --quiet --editable '.[test,test-pytorch]'

clean:
	rm -rf build dist *.egg-info .*_cache

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("nntool needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-for-tests: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[test]'
	touch $(VENV)/.installed $@
