# Each target sets up .venv when it is missing or older than pyproject.toml.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PIP = $(BIN)/python -m pip install --quiet --disable-pip-version-check

# On Linux, PyPI's torch brings several gigabytes of CUDA libraries. The CPU build is a fraction of that.
TORCH_CPU ?= torch==2.13.0+cpu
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
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "dbsynth needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

# The CPU build comes from pip's own sources if they have it, or else from PyTorch's index.
$(VENV)/.installed: pyproject.toml | $(BIN)/pip
	@echo "Installing dbsynth in $(VENV). The first time takes a few minutes."
	@$(BIN)/python -m pip show --quiet torch 2>/dev/null \
	  || $(PIP) --no-deps '$(TORCH_CPU)' 2>/dev/null \
	  || $(PIP) --no-deps --retries 0 --timeout 15 --index-url '$(TORCH_INDEX)' '$(TORCH_CPU)' 2>/dev/null \
	  || echo "No CPU build of torch is within reach, so pip will take its default build."
	$(PIP) --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) --editable '.[dev,ray]'
	@touch $@
