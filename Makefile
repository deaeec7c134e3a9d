# `make help` lists the targets. Each builds .venv first if it must.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# A stamp for each set of extras, so that GPU=1 adds to an environment that exists.
comma := ,
WITH_GPU := $(filter 1,$(GPU))
# With GPU=1 a target fails if CUDA doesn't work, where it would otherwise spend hours on the CPU.
DEVICE := $(if $(WITH_GPU),--device=gpu)
BASE := $(VENV)/.installed$(if $(WITH_GPU),-gpu)
CLUSTER := $(BASE)-cluster
DEV := $(BASE)-dev

QUIET := --quiet --disable-pip-version-check
TESTED := $(QUIET) --constraint=constraints.txt

.DEFAULT_GOAL := install
.PHONY: study-uses study-cells study-tables study-dimension
.PHONY: install demo data test test-slow lint format benchmark study sensitivity covariances
.PHONY: check-gpu reproduce-all collect test-install constraints clean help check-python

install: $(BASE) ## Build .venv with the `fondue` command (GPU=1 adds CUDA)

demo: $(BASE) ## Find the latent size of an embedded set, and show the evidence
	$(BIN)/fondue search sprites $(DEVICE)

test: $(DEV) ## Run the tests (FONDUE_TEST_DATA adds those on real data)
	$(BIN)/pytest -m "not slow" -n 2 --dist=loadfile --no-loadscope-reorder

test-slow: $(DEV) ## Run the browser, kill, cluster, install and smoke tests
	$(BIN)/pytest -m slow -n 2 --dist=loadgroup

test-install: $(DEV) ## Install on the newest Python, then search, read and write there
	$(BIN)/pytest tests/test_install.py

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
	$(if $(DEVICE),$(BIN)/fondue dimension digits $(DEVICE) > /dev/null)
	$(BIN)/python -m experiments.benchmark $(ARGS)

check-gpu: $(BASE) ## Check that the GPU is used, agrees with the CPU, and is faster
	$(BIN)/python -m experiments.check_gpu $(ARGS)

SCALE ?= paper
RESULTS ?= results
# FILES="dsprites=a.npz mnist=b.npz" gives datasets from local files.
LAB = --results="$(RESULTS)" $(if $(DATA_DIR),--data_dir="$(DATA_DIR)") $(FILES:%=--file=%) \
  $(if $(WORKERS),--workers=$(WORKERS)) $(if $(SHARD),--shard=$(SHARD)) $(DEVICE) $(ARGS)
LAB_NEEDS = $(if $(WORKERS)$(findstring --scheduler,$(ARGS)),$(CLUSTER),$(BASE))

# FONDUE's are table1, figure2 and so on, and the other paper's rp-table2, rp-grids and so on.
SCRIPTS := $(basename $(notdir $(wildcard experiments/fondue_*.py experiments/rp_*.py)))
REPRODUCE := $(addprefix reproduce-,$(subst _,-,$(SCRIPTS:fondue_%=%)))
.PHONY: $(REPRODUCE)

$(REPRODUCE): reproduce-%: $(LAB_NEEDS)
	$(BIN)/python -m experiments.$(if $(filter rp-%,$*),$(subst -,_,$*),fondue_$*) --scale=$(SCALE) $(LAB)

reproduce-all: $(LAB_NEEDS) ## Reproduce both papers (SCALE, DATA_DIR, RESULTS, WORKERS, SHARD, FILES)
	$(BIN)/python -m experiments.reproduce_all --scale=$(SCALE) $(LAB)

collect: $(BASE) ## Append the finished measurements in RESULTS to data/measured
	$(BIN)/python -m experiments.collect --results="$(RESULTS)"

study: $(LAB_NEEDS) ## Compare `prune` with the usual ways to count factors
	$(BIN)/python -m experiments.study $(LAB)

TABLES ?= data/tables

study-tables: $(BASE) ## Check the reader and its guesses on a folder of real tables (TABLES)
	$(BIN)/python -m tests.tables_study.report --tables="$(TABLES)" $(ARGS)

study-dimension: $(DEV) ## Compare the dimension estimators on manifolds of known dimension
	$(BIN)/python -m experiments.study_dimension --results="$(RESULTS)" $(ARGS)

PEERS ?= $(VENV)-peers

study-uses: $(LAB_NEEDS) $(PEERS)/uses/.installed ## Compare scoring, filling and sampling with the usual tools
	$(BIN)/python -m experiments.study_uses --peers=$(PEERS)/uses/bin/python $(LAB)

$(PEERS)/uses/.installed: | check-python
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install $(TESTED) miceforest arfpy pyod "pandas<3"
	touch $@

study-cells: $(DEV) $(PEERS)/.installed ## Compare the model of counts with scVI, PCA and Harmony
	$(BIN)/python -m experiments.study_cells --peers=$(PEERS)/bin/python $(LAB)

$(PEERS)/.installed: | check-python
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install $(TESTED) scvi-tools scanpy harmonypy
	@touch $@

sensitivity: $(LAB_NEEDS) ## Show how the answer moves with training, ranking and the noise scale
	$(BIN)/python -m experiments.sensitivity $(LAB)

covariances: $(LAB_NEEDS) ## Train the four covariances on MNIST for equal steps
	$(BIN)/python -m experiments.covariances $(LAB)

# No one version of these suits every Python. TensorFlow asks for another h5py on 3.14 than on
# 3.11, and the newest soupsieve refuses Pythons before 3.11.5, such as Debian 12's.
UNPINNED := h5py soupsieve

# The oldest Python gets the oldest libraries, and the later Pythons can install those too.
constraints: ## Write constraints.txt again, from a new install of the newest libraries
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info[:2] != (3, 11))' || { \
	  echo "This needs the oldest Python that we allow: make PYTHON=python3.11 $@" >&2; exit 1; }
	$(PYTHON) -m venv --clear build/newest
	build/newest/bin/pip install $(QUIET) --no-compile --upgrade setuptools -e '.[dev]'
	{ echo "# The tested versions, written by 'make constraints'. See docs/development.md."; \
	  build/newest/bin/pip list --disable-pip-version-check --format=freeze \
	    --exclude=fondue_tf --exclude=pip $(UNPINNED:%=--exclude=%); } > build/constraints.txt
	mv build/constraints.txt constraints.txt
	rm -rf build/newest

clean: ## Remove .venv and the caches, but no run
	rm -rf $(VENV) build *.egg-info .hypothesis .*_cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  %-14s %s\n", $$1, $$2}' $(MAKEFILE_LIST)
	@echo; echo "One table or figure: $(REPRODUCE)" | fold -sw 100

check-python:
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || { \
	  echo "fondue_tf needs Python 3.11 to 3.14, and $(PYTHON) is $$($(PYTHON) -V 2>&1)." >&2; \
	  echo "Name another: make PYTHON=python3.11 $(MAKECMDGOALS)" >&2; exit 1; }

$(BIN)/pip: | check-python
	$(PYTHON) -m venv $(VENV)

$(BASE): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install $(TESTED) -e '.$(if $(WITH_GPU),[gpu])'
	@touch $@

$(CLUSTER): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install $(TESTED) -e '.[cluster$(if $(WITH_GPU),$(comma)gpu)]'
	@touch $@ $(BASE)

$(DEV): pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install $(TESTED) -e '.[dev$(if $(WITH_GPU),$(comma)gpu)]'
	@touch $@ $(BASE) $(CLUSTER)
