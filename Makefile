PYTHON ?= python3
BIN := .venv/bin

.PHONY: bench demo faults costs

$(BIN)/rejoinder: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

# Kafka, a worker, and an example whose responses are printed as they come.
demo: $(BIN)/rejoinder
	@$(BIN)/python topologies/demo.py

# Real workers and brokers through faults, compared with `rejoinder run`. It takes about an hour.
SEED ?= 1
faults: $(BIN)/rejoinder
	$(BIN)/pytest faults
	$(BIN)/python -m faults.run --seed $(SEED) --faults 150
	$(BIN)/python -m faults.run --seed $$(($(SEED) + 1)) --faults 60 --nodes 3

# The figures of docs/guarantees.md.
costs: $(BIN)/rejoinder
	$(BIN)/python -m faults.costs

# 100,000 spoilt records of each format, and as many in files of each form.
.PHONY: mutations
mutations: $(BIN)/rejoinder
	$(BIN)/python -m tests.formats.mutations 100000

# The figures of docs/performance.md. It takes about 20 minutes, and needs Java and Maven for the peers.
bench: $(BIN)/rejoinder
	$(BIN)/python -m benchmarks $(BENCH)
