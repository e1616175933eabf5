PYTHON ?= python3
BIN := .venv/bin
CARGO := $(BIN)/python hatch_build.py
CRATE := $(wildcard app/native/Cargo.* app/native/src/*.rs app/native/src/*/*.rs app/native/src/*/*/*.rs)

.PHONY: bench demo faults costs

$(BIN)/rejoinder: pyproject.toml constraints.txt $(CRATE)
	test -d .venv || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --constraint constraints.txt --reinstall-package rejoinder --editable '.[dev]'
	touch $@

.PHONY: setup tools test lint packaging constraints
setup: $(BIN)/rejoinder

tools:
	@.ci/tools

test: setup tools
	$(CARGO) test --quiet --locked --no-default-features
	$(BIN)/pytest --quiet --numprocesses 4 --dist worksteal --durations 15

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest rejoinder.native
	$(BIN)/lint-imports
	$(CARGO) fmt --check
	$(CARGO) clippy --quiet --locked --all-targets -- --deny warnings
	npm --prefix app/web run --silent check

# From a wheel, from a git URL and by the Dockerfile's steps, each into a new environment.
packaging: setup
	$(BIN)/pytest -m installs

# Pins what pyproject.toml asks for. With UPGRADE=--upgrade, pins that still fit move too.
constraints:
	$(BIN)/uv pip compile --quiet --universal --no-header --no-annotate --extra dev $(UPGRADE) pyproject.toml -o constraints.txt

# Kafka, a worker, and an example whose responses are printed as they come.
demo: $(BIN)/rejoinder
	@$(BIN)/python topologies/demo.py

# Real workers and brokers through faults, compared with `rejoinder run`. It takes about an hour.
SEED ?= 1
FAULTS ?= 100
faults: $(BIN)/rejoinder
	$(BIN)/pytest -m faults
	$(BIN)/python -m tests.faults.run --seed $(SEED) --faults $(FAULTS) --partitions 2
	$(BIN)/python -m tests.faults.run --seed $(SEED) --faults 60 --partitions 2 --nodes 3

# A hundred mistakes of an operator, and their remedies. It takes about half an hour.
.PHONY: mistakes
mistakes: $(BIN)/rejoinder tools
	$(BIN)/python -m tests.faults.mistakes --seed $(SEED)

# Producers that lag, stall or have wrong clocks, on a real Kafka. It takes about a quarter of an hour.
.PHONY: streams
streams: $(BIN)/rejoinder
	$(BIN)/pytest -m faults tests/faults/test_real_streams.py

# The figures of docs/guarantees.md and docs/state.md. It takes about 40 minutes, and needs Java and Maven.
costs: $(BIN)/rejoinder
	$(BIN)/python -m tests.faults.costs; missed=$$?; $(BIN)/python -m benchmarks store beyond-memory && exit $$missed

# What 4 to 64 tasks cost, for docs/operations.md. It takes about ten minutes.
.PHONY: tasks
tasks: $(BIN)/rejoinder
	$(BIN)/python -m tests.faults.many_tasks

# 100,000 spoilt records of each format, and as many in files of each form.
.PHONY: mutations
mutations: $(BIN)/rejoinder
	$(BIN)/python -m tests.formats.mutations 100000

# Fuzzes the native readers. It needs a nightly Rust and cargo-fuzz.
SECONDS ?= 3600
.PHONY: fuzz
fuzz:
	cd app/native && cargo +nightly fuzz run readers -- -dict=fuzz/json.dict -max_len=2048 -max_total_time=$(SECONDS)

# Records anew what Debezium writes for MongoDB and in its other modes, and reads that.
.PHONY: debezium
debezium: $(BIN)/rejoinder tools
	test -d .tools/mongodb || micromamba create --quiet --yes --prefix "$(CURDIR)/.tools/mongodb" --channel conda-forge mongodb
	PATH="$$PATH:$(CURDIR)/.tools/mongodb/bin" $(BIN)/python -m tests.formats.real_debezium record
	$(BIN)/pytest --quiet tests/formats/test_real_debezium.py

# Compares SQL with a real Flink. FLINK=--record renews the recording that the tests compare with.
.PHONY: flink
flink: $(BIN)/rejoinder
	$(BIN)/python -m tests.flink.real_flink $(FLINK)

# The figures of docs/performance.md. A round takes about half an hour, and needs Java and Maven for the peers.
bench: $(BIN)/rejoinder
	$(BIN)/python -m benchmarks $(BENCH)

# The figures of docs/deploy.md, and many more seeds of its property tests.
.PHONY: deploys
deploys: $(BIN)/rejoinder
	$(BIN)/python -m tests.faults.deploys --rate 500 --rounds 2
	PROPERTY_SEEDS=1000 $(BIN)/pytest --quiet --numprocesses 3 tests/deploy/test_properties.py

# Many more random actions and queries than the tests try by default.
.PHONY: dura
dura: $(BIN)/rejoinder
	PROPERTY_SEEDS=200 $(BIN)/pytest --quiet --numprocesses 3 tests/dura -k "against_ or mutated"
