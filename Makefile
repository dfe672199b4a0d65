PYTHON ?= python3
# The newest Python that GPy has wheels for. A path will do; given a version, uv finds or fetches it.
NEWEST_PYTHON ?= 3.14
PORT ?= 8000
.DEFAULT_GOAL := book
.PHONY: book test env serve preview pdf update lock pytorch bench mutants seeds test-install test-newest test-lowest clean help

# An active conda environment counts as ours if the command is installed in it.
ifneq ($(and $(CONDA_PREFIX),$(wildcard $(CONDA_PREFIX)/bin/manifold-book)),)
BIN := $(CONDA_PREFIX)/bin
READY :=
else
BIN := $(CURDIR)/.venv/bin
READY := .venv/ready
endif
RUN := "$(BIN)/python" -m
export PYTHONPATH := $(CURDIR)
# Caching bytecode as it is imported is quicker than compiling a whole environment for one run.
TEST_SETTINGS := OMP_NUM_THREADS=$${OMP_NUM_THREADS:-1} PYTHONDONTWRITEBYTECODE=
# The quick tests and the doctests: no stored notebook, recipe, browser or install test.
UNIT_TESTS := pytest -q -n auto --maxprocesses 4 --dist worksteal -m 'not slow' \
	--ignore tests/book --ignore tests/recipes --ignore tests/site/test_pdf.py tests lib manifold_book

book: env ## Execute every stale notebook, and render _build/html
	@"$(BIN)/manifold-book" build

test: env ## Lint, type-check, run the tests, and rerun the stored notebooks under nbval
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	MANIFOLD_BOOK_RESULTS="$(CURDIR)/_build/results" $(TEST_SETTINGS) \
	$(RUN) pytest -q -n auto --maxprocesses 4 --dist loadscope --nbval --nbval-current-env book tests lib manifold_book

env: $(READY) ## Only set up the environment
	@:

.venv/ready: pyproject.toml requirements.txt
	$(if $(shell $(PYTHON) -c "import sys; print(sys.version_info >= (3, 11, 5) or '')" 2>/dev/null),,\
	$(error Manifold Book needs Python 3.11.5 or newer, and $(PYTHON) is not: try make PYTHON=python3.12))
	$(PYTHON) -m venv .venv
	$(RUN) pip install --quiet --disable-pip-version-check uv
	$(RUN) uv pip install --quiet --python "$(BIN)/python" --compile-bytecode -r requirements.txt -e .
	@touch $@

serve: env ## Serve _build/html on this machine alone; PORT=8000
	$(RUN) http.server $(PORT) --bind 127.0.0.1 --directory _build/html

preview: env ## Render the stored outputs, without executing anything
	"$(BIN)/jupyter-book" build . --warningiserror --keep-going

pdf: env ## Print the stored outputs to _build/manifold-book.pdf (needs Chromium)
	@$(RUN) manifold_book.site.pdf

update: env ## Rewrite the stored outputs, the ledger and the errata; ONLY=name for one notebook
	@$(RUN) manifold_book.site.update $(ONLY)

lock: env ## Rewrite requirements.txt from pyproject.toml
	$(RUN) uv pip compile --quiet --universal --python-version 3.11.5 --no-header --no-annotate \
	--extra test --extra cluster --extra formats pyproject.toml -o requirements.txt

pytorch: env ## Add PyTorch to the environment, so that `make test` runs its tests too
	$(RUN) pip install --quiet --disable-pip-version-check torch==2.13.0

bench: env ## Time each job beside its peer, and rewrite the performance page
	$(RUN) pip install --quiet --disable-pip-version-check -e ".[bench]"
	$(RUN) tests.benchmarks.report $(ONLY)

mutants: env ## Spoil lib in one way at a time, and see that the chapters catch it
	@$(RUN) tests.audits.mutants $(ONLY)

seeds: env ## Run every chapter with 20 seeds, and report false alarms
	@$(RUN) tests.audits.seeds $(ONLY)

test-install: env ## Install from a wheel and from git, outside the checkout, and use the result
	$(RUN) pytest -q -m install tests/book

test-newest: env ## Run the unit tests on the newest supported Python; NEWEST_PYTHON=path names it
	$(RUN) uv venv --quiet --clear --python "$(NEWEST_PYTHON)" _build/newest
	$(RUN) uv pip install --quiet --python _build/newest -r requirements.txt -e .
	$(TEST_SETTINGS) _build/newest/bin/python -m $(UNIT_TESTS)

# uv runs outside the checkout, or the lock's constraints in pyproject.toml would raise GPy's bound.
test-lowest: env ## Run the unit tests with the lowest versions that pyproject.toml allows
	$(RUN) uv venv --quiet --clear --python "$(BIN)/python" _build/lowest
	$(RUN) uv pip install --quiet --directory / --python "$(CURDIR)/_build/lowest" \
	--resolution lowest-direct --only-binary :all: -e "$(CURDIR)[test,cluster,formats]"
	$(TEST_SETTINGS) _build/lowest/bin/python -m $(UNIT_TESTS)

clean: ## Remove what was built; .venv stays
	rm -rf _build dist .hypothesis .mypy_cache .pytest_cache .ruff_cache

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "  %-13s %s\n", $$1, $$2}' Makefile
