# `make run` starts willdo and `make test` tests it. Both build .venv from the pinned versions first.
PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: run test lint pins

run: .venv/run
	$(BIN)/willdo $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n 2 $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pins: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --all-extras --group dev \
		--no-header --no-annotate pyproject.toml --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv==0.13.15

.venv/run: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local,telegram]'
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[local,postgres,telegram,otel]' --group dev
	touch $@ .venv/run
