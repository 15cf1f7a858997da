PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable
# In a home of its own, so that the demo neither reads your agents' histories nor starts a store for them.
DEMO_HOME := $(abspath $(VENV))/demo-home
DEMO = env -i SYSTEMROOT="$$SYSTEMROOT" HOME="$(DEMO_HOME)" USERPROFILE="$(DEMO_HOME)" PACELINE_HOME="$(DEMO_HOME)" $(BIN)/paceline

.PHONY: help demo test check format docs bench pins

help: ## List these targets
	@grep -E '^[a-z]+:.*##' Makefile | sed -E 's/:.*## /\t/'

demo: $(VENV)/.product ## Set up, then run report and estimate on the examples
	@$(DEMO) report examples/aiperf
	@echo
	@$(DEMO) estimate examples/plan.json

test: $(VENV)/.tools ## Set up, then run the tests
	$(BIN)/python -m pytest -q

check: $(VENV)/.tools ## Lint, types, import rules, and whether generated docs are current
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/mypy --platform darwin
	$(BIN)/lint-imports
	$(BIN)/python tools/docs.py --check

format: $(VENV)/.tools ## Format the code
	$(BIN)/ruff check --select I --fix .
	$(BIN)/ruff format .

docs: $(VENV)/.tools ## Write the generated parts of the docs again
	$(BIN)/python tools/docs.py

bench: $(VENV)/.tools ## Time everything beside its peers, and write docs/performance.md
	$(BIN)/python benchmarks/run.py --write; code=$$?; $(BIN)/python tools/docs.py; exit $$code

pins: $(VENV)/.tools ## Pin the newest versions in constraints.txt
	$(BIN)/uv pip compile --quiet --upgrade --universal --python-version 3.11 --all-extras --no-header --no-annotate \
		pyproject.toml --output-file constraints.txt

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) .
	@touch $@

$(VENV)/.tools: pyproject.toml constraints.txt | $(VENV)/pyvenv.cfg
	$(INSTALL) ".[dev]"
	@touch $@ $(VENV)/.product
