PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --constraint constraints.txt --editable

.PHONY: demo test lint

demo: .venv/for-demo
	$(BIN)/offkey demo

# One thread for each test process, since there is a process for each core.
test: .venv/for-tests
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist worksteal

lint: .venv/for-tests
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/for-demo: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[train,monitor]"
	touch $@

.venv/for-tests: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[train,pretrained,monitor,plant,cluster,dev]"
	touch $@
