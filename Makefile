.DEFAULT_GOAL := help
.PHONY: help lab test test-browser test-installed test-site test-colab test-gpu lint site notebooks check-notebooks bench

PYTHON ?= python3
COLAB_PYTHON ?= python3.13
JOBS ?= 2

# environment.yml sets TENSOR_COURSE_ENV, so an unrelated conda environment is left alone.
ifneq ($(and $(CONDA_PREFIX),$(TENSOR_COURSE_ENV)),)
HOME_ENV := $(CONDA_PREFIX)
else
HOME_ENV := .venv
endif
RUN = PATH="$$(cd "$(HOME_ENV)" && pwd)/bin:$$PATH" "$(HOME_ENV)/bin/python" -m

# A stamp is written last, so an interrupted install is tried again. It is named after this
# folder, because the install points here and must be redone if the folder moves.
STAMP := .installed-$(firstword $(shell echo "$(CURDIR) $(HOME_ENV)" | cksum))
ifeq ($(HOME_ENV),.venv)
READY := .venv/$(STAMP)
PINS := -c constraints.txt
$(READY): pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "The course needs Python 3.11 or newer. Try: make PYTHON=python3.11 $(MAKECMDGOALS)")'
	@.venv/bin/python -m pip --version >/dev/null 2>&1 || $(PYTHON) -m venv --clear .venv
	$(RUN) pip install $(PINS) -e ".[test]"
	@touch $@
else
READY := build/$(STAMP)
$(READY): pyproject.toml
	$(RUN) pip install --no-deps -e .
	@mkdir -p build && touch $@
endif

$(READY)-site: $(READY)
	$(RUN) pip install $(if $(PINS),$(PINS) -e ".[site]",beautifulsoup4 furo myst-parser sphinx sphinx-revealjs)
	@touch $@

$(READY)-dev: $(READY)-site
	$(RUN) pip install $(if $(PINS),$(PINS) -e ".[dev]",axe-playwright-python mypy nbgrader playwright ruff scipy torch-geometric transformers)
	@touch $@

# Stored outputs come from the pinned torch. Any other is only checked for exceptions.
PINNED = $(shell sed -n 's/^torch==//p' constraints.txt)
TORCH = $(shell $(RUN) pip show torch | sed -n 's/^Version: \([0-9.]*\).*/\1/p')
COMPARE = $(if $(filter $(PINNED),$(TORCH)),--nbval,--nbval-lax)
PYTEST = CHECKS_QUICK=1 OMP_NUM_THREADS=1 $(RUN) pytest -q -n $(JOBS)

help: ## List these commands
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 18

lab: $(READY) ## Open the course in JupyterLab
	$(RUN) jupyterlab --ip=127.0.0.1 --ServerApp.root_dir=. $(if $(filter 0,$(shell id -u)),--allow-root) --LabApp.default_url=/lab/tree/notebooks/00_start_here.ipynb $(LAB_FLAGS)

test: $(READY) ## Run both notebook folders under nbval, and the unit tests
	$(RUN) compileall -q checks
	CHECKS_STRICT=1 $(PYTEST) --dist loadscope $(COMPARE) solutions/*.ipynb
	$(PYTEST) --dist loadscope --nbval-lax notebooks/*.ipynb
	$(PYTEST) --dist worksteal --ignore tests/browser --ignore tests/installed --ignore tests/site tests

test-browser: $(READY)-dev ## Work through every lesson in a real JupyterLab (needs Chromium)
	CHECKS_QUICK=1 $(RUN) pytest -q tests/browser

test-site: $(READY)-dev site ## Build the site, and check every page and slide (needs Chromium)
	$(PYTEST) tests/site

test-installed: $(READY)-dev ## Test the installed course, nbgrader, and explain on real models
	$(PYTEST) tests/installed

test-colab: HOME_ENV := build/colab
test-colab: build/colab/ready ## Run the lessons on Colab's package versions
	CHECKS_STRICT=1 $(PYTEST) --dist loadscope --nbval-lax solutions/*.ipynb
	$(PYTEST) tests/display tests/lessons/test_widgets.py tests/installed/test_colab.py

build/colab/ready: maintainers/colab.txt pyproject.toml
	$(COLAB_PYTHON) -m venv --clear $(@D)
	$(@D)/bin/python -m pip install -r $<
	$(@D)/bin/python -m pip install --no-deps -e .
	@touch $@

# This installs nothing, so that it runs with no network, and on the machine's own torch.
test-gpu: ## Run the GPU tests and every timing cell, and write gpu-report.md
	$(if $(wildcard $(HOME_ENV)/bin/python),$(RUN),$(PYTHON) -m) maintainers.gpu_report

lint: $(READY)-dev ## Run ruff and mypy
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

site: $(READY)-site ## Build the site and the slides in build/site
	$(RUN) maintainers.site

notebooks: $(READY) ## Make the notebooks from solutions/*.py (LESSONS="03 04" for some)
	$(RUN) maintainers.build $(LESSONS)
	$(RUN) maintainers.derived

check-notebooks: $(READY) ## Fail if a notebook does not match its source
	$(RUN) maintainers.build --check

bench: $(READY)-dev ## Measure the speed of the tools and of the solutions (needs Chromium)
	$(RUN) benchmarks.checker
	$(RUN) benchmarks.accuracy
	$(RUN) benchmarks.explaining
	$(RUN) benchmarks.reports
	$(RUN) benchmarks.comparisons
	$(RUN) benchmarks.pictures
	$(RUN) benchmarks.practising
	$(RUN) benchmarks.papers
	$(RUN) benchmarks.site
	$(RUN) benchmarks.solutions
	$(RUN) benchmarks.rosters
	$(RUN) benchmarks.grading
