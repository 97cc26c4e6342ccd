PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
OLDEST_ENGINE := 26.3.0
EVM_PACKAGES := @foundry-rs/anvil@1.7.1 solc@0.8.37 @openzeppelin/contracts@5.7.0 @uniswap/v2-core@1.0.1 \
	@uniswap/v2-periphery@1.1.0-beta.0 @uniswap/v3-core@1.0.1 @uniswap/v3-periphery@1.4.4

export AWS_EC2_METADATA_DISABLED := true
# An installed package has its bytecode. Without it, each `sidx` that a test starts compiles the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: oldest-engine docs demo test test-slow test-long lint minio browser evm-tools bench fuzz soak

demo: $(INSTALLED)
	$(BIN)/sidx demo

test: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "not slow and not long"

test-slow: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m "slow and not long"

test-long: $(INSTALLED)
	$(BIN)/pytest -n 2 --dist worksteal -m long

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

fuzz: $(INSTALLED)
	SIDX_FUZZ=1 $(BIN)/pytest -n 2 tests/scanner/test_fuzz.py tests/scanner/test_wasm_spec.py tests/patterns
	SIDX_FUZZ=1 $(BIN)/pytest -n 2 tests/authoring/test_new.py -k random_specs

# Every plugin's fixtures, and queries, on the oldest ClickHouse that sidx supports. It has a folder of its own.
oldest-engine: $(INSTALLED) .tools/chdb-core-$(OLDEST_ENGINE)/chdb
	PYTHONPATH=.tools/chdb-core-$(OLDEST_ENGINE) $(BIN)/pytest -n 2 --dist worksteal -p tests.support.oldest_engine -m "not slow" \
		plugins tests/state/test_latest.py tests/results tests/evm/test_reading.py

.tools/chdb-core-%/chdb: | $(INSTALLED)
	$(BIN)/pip install --quiet --no-deps --target $(@D) chdb-core==$*

# The kill -9, many-worker, any-road, reorg and hostile-content tests, with many more rounds than `make test` gives them.
soak: $(INSTALLED)
	SIDX_SOAK=1 $(BIN)/pytest -n 2 --dist worksteal $(addprefix tests/operations/test_,kills.py any_road.py any_stream.py reorgs.py) tests/protocols/test_hostile.py tests/state/test_keep.py

# For some of them, on smaller inputs: make bench BENCH="ingest blend --scale 0.1"
bench: $(INSTALLED)
	$(BIN)/python -m tests.benchmarks $(BENCH)

# Writes the generated pages anew, and builds the site in site/.
docs: $(INSTALLED)
	$(BIN)/python -m tests.docs.generate
	$(BIN)/zensical build --clean --strict

minio: .tools/minio/bin/minio

.tools/minio/bin/minio:
	micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/minio" --channel conda-forge minio-server

# For the test of the page. Playwright drives the Chromium on the PATH, and downloads no browser.
browser:
	command -v chromium >/dev/null || { apt-get update -qq && apt-get install -qq --no-install-recommends chromium; }

# A real node, real contracts, and Cryo as the oracle. Cryo has no wheel for Python 3.13 or later, where its tests skip.
evm-tools: .tools/evm/node_modules .tools/cryo

.tools/evm/node_modules:
	npm install --silent --no-audit --no-fund --prefix .tools/evm $(EVM_PACKAGES)

.tools/cryo: | $(INSTALLED)
	-$(BIN)/pip install --quiet --only-binary :all: --target $@ cryo==0.3.2

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
