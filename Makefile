# Each target first makes the environment that it needs, in .venv.

PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin

# Many tests start a Python of their own, and each would compile every package anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint race

run: $(VENV)/.models $(VENV)/.onnx
	$(BIN)/gemmtune serve $(ARGS)

test: $(VENV)/.test
	$(BIN)/pytest -q -n 3 --dist loadfile $(ARGS)

lint: $(VENV)/.lint $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

race: $(VENV)/.bench
	$(BIN)/python -m bench.race $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# A stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --no-compile --disable-pip-version-check --editable '.[$*]'
	touch $@
