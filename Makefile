# Each target sets up what it needs, given Python 3.11 or later.

PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
PROCESSES = auto
# With a test process on every core, a library's own threads only starve the others. And without
# bytecode, every process that a test starts would compile its imports again.
PYTEST = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=PASSIVE PYTHONDONTWRITEBYTECODE= \
	$(BIN)/pytest --numprocesses $(PROCESSES) --maxprocesses 4 --dist worksteal
# It formats and lints the console's JavaScript, and needs Node.
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: help install demo test test-slow test-all lint format lock openapi wheel release

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /make \1: /p' Makefile

install: $(INSTALLED) ## Make a virtual environment with the locked versions

demo: $(INSTALLED) ## Fit a small model and serve it (PORT=8000)
	$(BIN)/demur demo --port $(PORT)

# The quick tests often wait for the disk, and one more process fills that time.
test: PROCESSES = $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
test: $(INSTALLED) ## Run all but the slow tests (ARGS go to pytest)
	$(PYTEST) -m "not slow" $(ARGS)

test-slow: $(INSTALLED) ## Run the slow tests: browser, manual, faults, fuzzing, papers, promise and more
	$(PYTEST) -m slow $(ARGS)

test-all: $(INSTALLED) ## Run every test
	$(PYTEST) $(ARGS)

lint: $(INSTALLED) ## Check style, types and layers
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

format: $(INSTALLED) ## Format the code, and fix what the linters can
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .
	$(BIOME) check --write

lock: | $(BIN)/pip ## Write requirements.lock again from pyproject.toml
	$(BIN)/python .ci/lock.py

openapi: $(INSTALLED) ## Write docs/openapi.json again from the routes
	$(BIN)/python -c 'import json, demur.api.app as api; \
	print(json.dumps(api.describe_api(), indent=1))' >docs/openapi.json

wheel: $(INSTALLED) ## Build the wheel and the sdist into dist/
	$(BIN)/python -m build

release: openapi ## Keep what this version stores and promises, in tests/released
	$(BIN)/python -m tests.released.record

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit(\
	"demur needs Python 3.11 or later. Name one: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

# The lock is given as constraints, so that each platform takes only the packages that it needs.
$(INSTALLED): pyproject.toml requirements.lock | $(BIN)/pip
	@echo "Installing into $(VENV). The first time, this takes some minutes."
	$(BIN)/python -m pip install --quiet --constraint requirements.lock --editable ".[train,images,mqtt,dev,bench]"
	@touch $@
