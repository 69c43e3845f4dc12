# Needs Python 3.11 or newer, Rust and a C compiler. All else is installed into $(VENV).

PYTHON ?= python3
VENV ?= .venv
# The second interpreter of `test-all`: one of pyenv's, or else a version for uv to find or fetch.
PYENV_ROOT ?= $(HOME)/.pyenv
NEWER_PYTHON ?= $(or $(lastword $(wildcard $(PYENV_ROOT)/versions/3.1[2-9].*/bin/python)),3.13)
NEWER_VENV ?= .venv-newer
MINIMUM_VENV ?= .venv-minimum
# The directory of real data sets, and the options of `python -m benches`.
DATA ?= ../shared/data
BENCH ?=
FUZZ_SECONDS ?= 60

export VIRTUAL_ENV := $(abspath $(VENV))
export PATH := $(VIRTUAL_ENV)/bin:$(PATH)
export PYO3_PYTHON := $(VIRTUAL_ENV)/bin/python

BIN := $(VIRTUAL_ENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --requirements pyproject.toml
# With no --group, maturin would install all of `dev`, which the demo does not need.
DEVELOP := $(BIN)/maturin develop --uv --quiet --group build
QUICK_TESTS := --quiet --numprocesses auto --dist loadfile -m "not slow"

.NOTPARALLEL:
.PHONY: help demo build build-quick format lint test test-rust test-python test-slow test-newer \
	test-minimum test-all browser docs header fuzz bench bench-rust dist clean

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "%-12s %s\n", $$1, $$2 }' Makefile

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet uv

# One stamp for each dependency group of pyproject.toml.
$(VENV)/.build: pyproject.toml | $(BIN)/uv
	$(INSTALL) --group build
	@touch $@

$(VENV)/.dev $(VENV)/.bench $(VENV)/.docs: $(VENV)/.%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --extra all --group $*
	@touch $@

build: $(VENV)/.build ## Build the package, fully optimized, into the environment
	$(DEVELOP) --release

build-quick: $(VENV)/.build ## The same, faster to compile, with the profile that the tests use
	$(DEVELOP) --profile quick

demo: build ## Train on a real data set, beside scikit-learn, and write demo-report.html
	$(INSTALL) --extra report
	$(BIN)/python examples/demo.py

format: $(VENV)/.dev ## Format all code
	cargo fmt --all
	$(BIN)/ruff check --quiet --fix-only
	$(BIN)/ruff format --quiet

lint: $(VENV)/.dev ## rustfmt, clippy, rustdoc, ruff and mypy
	cargo fmt --all --check
	cargo fmt --manifest-path rust/fuzz/Cargo.toml --check
	cargo clippy --quiet --workspace --all-targets -- -D warnings
	cargo clippy --quiet --package bosky --no-default-features -- -D warnings
	RUSTDOCFLAGS="-D warnings" cargo doc --quiet --package bosky --no-deps
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

test-rust: ## The Rust tests and doctests
	cargo test --quiet --profile quick --workspace --exclude bosky-python

test-python: $(VENV)/.dev build-quick ## The quick Python tests
	$(BIN)/pytest $(QUICK_TESTS)

test: lint test-rust test-python ## Build, lint and run the quick tests

# The report is tested in the system's Chromium, or else in the one that Playwright fetches.
browser: $(VENV)/.dev
	@command -v chromium || command -v google-chrome \
		|| { [ "$$(id -u)" = 0 ] && apt-get update -qq && apt-get install -qq chromium; } \
		|| $(BIN)/playwright install chromium

test-slow: $(VENV)/.dev build-quick browser ## Slow comparisons, packaging, valgrind and a browser
	$(BIN)/pytest --quiet -m slow

# The extension uses the stable ABI, so the newer interpreter imports the one that is already built.
test-newer: build-quick ## The quick Python tests on a newer Python and scikit-learn
	$(BIN)/uv venv --quiet --allow-existing --python $(NEWER_PYTHON) $(NEWER_VENV)
	$(INSTALL) --python $(NEWER_VENV) --extra all --group test "scikit-learn>=1.10"
	PYTHONPATH=$(CURDIR)/python $(NEWER_VENV)/bin/pytest $(QUICK_TESTS)

# The test tools are installed second, and may not upgrade what the first step chose.
test-minimum: build-quick ## The quick Python tests on the oldest versions that pyproject.toml allows
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(MINIMUM_VENV)
	$(INSTALL) --python $(MINIMUM_VENV) --extra all --group build --resolution lowest-direct
	$(BIN)/uv pip freeze --quiet --python $(MINIMUM_VENV) > $(MINIMUM_VENV)/constraints.txt
	$(INSTALL) --python $(MINIMUM_VENV) --group test --constraints $(MINIMUM_VENV)/constraints.txt
	PYTHONPATH=$(CURDIR)/python $(MINIMUM_VENV)/bin/pytest $(QUICK_TESTS)

test-all: test test-slow test-newer test-minimum ## Every test

docs: $(VENV)/.docs build-quick ## Build the API reference into target/api/index.html
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env docs/api target/api

header: ## Regenerate the C header after a change to rust/capi
	BOSKY_WRITE_HEADER=1 cargo test --quiet --profile quick --package bosky-c --test header

fuzz: $(VENV)/.dev ## Fuzz the model loader; needs nightly Rust and cargo-fuzz
	$(BIN)/python tests/support/reference_reader.py rust/fuzz/corpus/load
	cargo +nightly fuzz run --fuzz-dir rust/fuzz load -- \
		-max_total_time=$(FUZZ_SECONDS) -timeout=10 -malloc_limit_mb=256

bench: $(VENV)/.bench build ## Benchmark against the peers; BENCH=--help lists the options
	$(BIN)/python -m benches --data $(DATA) $(BENCH)

bench-rust: ## The core's criterion benchmarks
	cargo bench --package bosky

dist: $(VENV)/.build ## Build a wheel and an sdist into dist/
	$(BIN)/maturin build --release --out dist
	$(BIN)/maturin sdist --out dist

clean: ## Remove everything that these targets made
	rm -rf target dist $(VENV) $(NEWER_VENV) $(MINIMUM_VENV) python/bosky/_core.abi3.so
