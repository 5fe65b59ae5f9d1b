# Each target sets up .venv when it is missing or older than pyproject.toml.
PYTHON ?= $(shell command -v python$$(cat .python-version) || echo python3)
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check

# On Linux, PyPI's torch brings several gigabytes of CUDA libraries. The CPU build is a fraction of that.
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu

.PHONY: demo test lint docs

demo: $(VENV)/.installed
	$(BIN)/dbsynth demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.installed-dev
	$(BIN)/python -m tests.commands.cli_reference > docs/cli.md

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14) and "dbsynth needs Python 3.14 or later: make PYTHON=python3.14")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing dbsynth in $(VENV). The first time takes a few minutes."
	@$(BIN)/python -m pip show --quiet torch 2>/dev/null \
	  || $(PIP) --no-deps --retries 0 --timeout 15 --index-url '$(TORCH_INDEX)' torch 2>/dev/null \
	  || echo "No CPU build of torch is within reach, so pip will take its default build."
	$(PIP) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) --editable '.[dev,ray]'
	@touch $@
