PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.has-package
	$(BIN)/robust-boost run quickstart

test: .venv/.has-dev-tools
	$(BIN)/pytest

lint: .venv/.has-dev-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

.venv/.has-package: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.has-dev-tools: .venv/.has-package
	$(BIN)/pip install --quiet --editable '.[dev,nn]'
	touch $@
