PYTHON ?= python3
BIN := .venv/bin
LABS := $(BIN)/labs
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

# The learner's targets are those that `labs init` writes into a workspace.
SETUP := $(LABS)
include durable_labs/student/workspace/Makefile

.PHONY: test test-slow verify bench mutants stability lint lock dev-server

server: dev-server

test: $(LABS) ## Run the kit's own tests, but for the slow ones
	$(BIN)/pytest -m 'not slow'

test-slow: $(LABS) ## Run the slow tests
	$(BIN)/pytest -m slow

verify: $(LABS) ## Prove the graders against stubs, solutions and variants (LAB=103 for one)
	@$(LABS) verify $(LAB)

bench: $(LABS) ## Measure speed beside the baselines. Keep the machine quiet
	for script in speed first_failure replay classroom; do $(BIN)/python benchmarks/$$script.py || exit; done

mutants: $(LABS) ## Grade mechanical mutants of the solutions (LAB=103 for one)
	@$(PIP) mutmut==3.10.0
	$(BIN)/python benchmarks/mutation.py $(LAB)

stability: $(LABS) ## Grade the solutions under 30 seeds, half of them on busy cores
	$(BIN)/python benchmarks/stability.py $(LAB)

lint: $(BIN)/mypy ## Run ruff and strict mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

dev-server: $(LABS) ## Install Temporal's dev server into .venv, if it is missing and micromamba is here
	@command -v temporal >/dev/null || test -x .venv/temporal/bin/temporal || ! command -v micromamba >/dev/null || \
		micromamba create --yes --quiet --prefix "$(CURDIR)/.venv/temporal" --channel conda-forge temporalio-cli

lock: ## Rebuild the lock files from pyproject.toml (needs uv)
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header \
		pyproject.toml --group build -o requirements.lock
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header \
		--group dev -c requirements.lock -o requirements-dev.lock

$(LABS): requirements.lock
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Durable Labs needs Python 3.11 or newer. Name one: make PYTHON=python3.12 $(MAKECMDGOALS)")'
	@echo "Setting up .venv. This happens once." >&2
	@$(PYTHON) -m venv .venv
	@$(PIP) --require-hashes -r requirements.lock
	@$(PIP) --no-deps --no-build-isolation --editable .
	@$(BIN)/python -m compileall -q durable_labs
	@touch $@

$(BIN)/mypy: requirements-dev.lock $(LABS)
	@$(PIP) --require-hashes -r requirements-dev.lock
	@touch $@
