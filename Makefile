PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: demo test android

demo: $(INSTALLED)
	$(BIN)/python -m tfkd.train --config configs/quickstart.yaml

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/pytest -n 2 --dist loadfile

android: $(INSTALLED)
	$(MAKE) --no-print-directory --file android_demo/no_sdk/Makefile

$(INSTALLED): setup.py $(wildcard requirements/*.txt)
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements/pinned.txt uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --constraint requirements/pinned.txt --editable ".[dev]"
	touch $@
