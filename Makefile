# Each target installs what it needs into .venv, and needs no root.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo test lint bench install requirements

demo: $(INSTALLED)
	$(BIN)/python -m dev.demo

# Kernels index raw memory, so the tests run them with bounds checks on.
test: lint
	NUMBA_BOUNDSCHECK=1 $(BIN)/python -c 'from importer.kernels.cache import ensure_compiled; ensure_compiled(print)'
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -q --numprocesses auto --maxprocesses 4 --dist worksteal $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

install: $(INSTALLED)

$(INSTALLED): requirements.txt pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --requirements requirements.txt --editable .
	$(BIN)/python -m compileall -q importer lightning_web frontend
	touch $@

requirements: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev --output-file requirements.txt pyproject.toml

# Debian's Python has no ensurepip unless python3-venv is installed, so another pip may have to do.
$(BIN)/uv:
	$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "Python 3.11 or later is needed.")'
	$(PYTHON) -m venv .venv >/dev/null 2>&1 && $(BIN)/python -m pip install --quiet uv \
		|| { $(PYTHON) -m venv --without-pip .venv && $(PYTHON) -m pip --python $(BIN)/python install --quiet uv; }
