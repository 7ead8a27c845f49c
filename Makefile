BIN := .venv/bin

include durable_labs/student/setup.mk

server: dev-server

.PHONY: test test-slow verify bench mutants stability lint lock

test: $(LABS) ## Run the kit's own tests, but for the slow ones
	$(BIN)/pytest -m 'not slow'

test-slow: $(LABS) ## Run the slow tests
	$(BIN)/pytest -m slow

verify: dev-server ## Prove the graders against stubs, solutions and variants (LAB=103 for one)
	@$(LABS) verify $(LAB)

bench: $(LABS) ## Measure speed beside the baselines. Keep the machine quiet
	for script in speed first_failure replay replay_fetch history classroom class_page; do $(BIN)/python benchmarks/$$script.py || exit; done

mutants: $(LABS) ## Grade mechanical mutants of the solutions (LAB=103 for one)
	@$(INSTALL) add mutmut==3.10.0
	$(BIN)/python benchmarks/mutation.py $(LAB)

stability: dev-server ## Grade the solutions under 30 seeds, half of them on busy cores
	$(BIN)/python benchmarks/stability.py $(LAB)

lint: $(BIN)/mypy ## Run ruff and strict mypy
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

lock: ## Rebuild the lock files from pyproject.toml (needs uv)
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header \
		pyproject.toml --group build -o requirements.lock
	uv pip compile -q --universal --python-version 3.11 --generate-hashes --no-header \
		--group dev -c requirements.lock -o requirements-dev.lock

$(BIN)/mypy: requirements-dev.lock $(LABS)
	@$(INSTALL) add -r requirements-dev.lock
	@touch $@
