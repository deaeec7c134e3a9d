# `make help` lists the targets. Each builds .venv first if it must.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A stamp for each set of extras, so that GPU=1 adds to an environment that exists.
comma := ,
WITH_GPU := $(filter 1,$(GPU))
BASE := $(VENV)/.installed$(if $(WITH_GPU),-gpu)
DEV := $(BASE)-dev

.DEFAULT_GOAL := install
.PHONY: install demo data test test-slow lint format benchmark clean help check-python

install: $(BASE) ## Build .venv with the `fondue` command (GPU=1 adds CUDA)

demo: $(BASE) ## Find the latent size of an embedded set, and show the evidence
	$(BIN)/fondue search sprites

test: $(DEV) ## Run the tests (FONDUE_TEST_DATA adds those on real data)
	$(BIN)/pytest -m "not slow"

test-slow: $(DEV) ## Run the tests that kill processes or need much memory
	$(BIN)/pytest -m slow

lint: $(DEV) ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(DEV) ## Format the code
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

DATASETS ?= dsprites symsol celeba mnist cifar10 flowers102

data: $(BASE) ## Prepare the papers' datasets (DATASETS, DATA_DIR, MANUAL_DIR)
	@failed=; for name in $(DATASETS); do \
	  $(BIN)/fondue prepare $$name $(if $(DATA_DIR),--data_dir="$(DATA_DIR)") \
	    $(if $(MANUAL_DIR),--manual_dir="$(MANUAL_DIR)") || failed="$$failed $$name"; \
	done; test -z "$$failed" || { echo "Not prepared:$$failed" >&2; exit 1; }

benchmark: $(DEV) ## Time the estimators and a training step beside their peers
	$(BIN)/python -m experiments.benchmark $(ARGS)

clean: ## Remove .venv and the caches, but no run
	rm -rf $(VENV) build *.egg-info .hypothesis .*_cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

check-python:
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
	  echo "fondue_tf needs Python 3.11 or later, and $(PYTHON) is $$($(PYTHON) -V 2>&1)." >&2; \
	  echo "Name a newer one: make PYTHON=python3.11 $(MAKECMDGOALS)" >&2; exit 1; }

$(BIN)/pip: | check-python
	$(PYTHON) -m venv $(VENV)

$(BASE): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.$(if $(WITH_GPU),[gpu])'
	@touch $@

$(DEV): pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e '.[dev$(if $(WITH_GPU),$(comma)gpu)]'
	@touch $@ $(BASE)
