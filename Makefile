# Each target makes the virtual environment that it needs. Set PYTHON to choose the interpreter (3.11 or later).
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
# `make test EXTRAS=memory` and `make run EXTRAS=memory` add the embedding model's packages.
EXTRAS ?=
BENCH ?= $(basename $(notdir $(shell grep -l '^if __name__' tests/bench/*.py)))

.PHONY: demo setup doctor run test lint bench constraints

demo setup doctor: $(VENV)/has-base $(EXTRAS:%=$(VENV)/has-%)
	@$(BIN)/backsoon $@

run: $(VENV)/has-base $(EXTRAS:%=$(VENV)/has-%)
	@$(BIN)/backsoon serve

test: lint
	$(BIN)/pytest -q -n 4 --dist worksteal

lint: $(VENV)/has-dev $(EXTRAS:%=$(VENV)/has-%)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

# `make bench BENCH=faults` runs one.
bench: $(VENV)/has-dev $(VENV)/has-memory
	@set -e; for name in $(BENCH); do echo "== $$name"; $(BIN)/python -m tests.bench.$$name; done

# Pins today's newest versions that pyproject.toml allows.
constraints: $(BIN)/pip
	$(BIN)/pip install -q uv
	$(BIN)/uv pip compile -q pyproject.toml --all-extras --universal --python-version 3.11 --upgrade \
		--no-header --no-annotate -o constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Backsoon needs Python 3.11 or later: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

.PRECIOUS: $(VENV)/has-%
$(VENV)/has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install -q --disable-pip-version-check -c constraints.txt -e '.$(filter-out [base],[$*])'
	@touch $@
