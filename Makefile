PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST := $(BIN)/pytest --numprocesses 2 --dist loadfile --no-loadscope-reorder

.PHONY: run ui test test-slow lint docs install

# make run                       the quick study
# make run CONFIG=table.csv      a config or a table of your own; further flags go in ARGS
run: $(INSTALLED)
	$(BIN)/hardmax run $(if $(CONFIG),"$(CONFIG)") $(ARGS)

ui: $(INSTALLED)
	$(BIN)/hardmax ui $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m compileall -q pipeline
	$(PYTEST) -m 'not slow' $(ARGS)

test-slow: $(INSTALLED)
	$(PYTEST) -m slow $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: $(INSTALLED)
	$(BIN)/mkdocs build --strict

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "hardmax needs Python 3.11 to 3.14: pass PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,docs]'
	touch $@
