PYTHON ?= python3
BIN := .venv/bin

.PHONY: example test lint catalogue

example: .venv/installed
	mkdir -p build
	$(BIN)/python examples/make_model.py build/example.tflite
	$(BIN)/tflopt build/example.tflite build/example.opt.tflite

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m tflopt.recipes.catalogue --check

catalogue: .venv/installed
	$(BIN)/python -m tflopt.recipes.catalogue

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
