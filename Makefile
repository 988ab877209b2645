PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

.PHONY: demo test bench

demo: $(READY)
	$(BIN)/foreword demo

test: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadfile
	FOREWORD_PLAIN_NUMBA=1 OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 tests/model/test_contract.py

# make bench [DATA=folder] [BASELINE=script] [ONLY="name ..."]: see docs/benchmarks.md
bench: $(READY)
	$(BIN)/python -m benchmarks $(DATA) $(if $(ONLY),--only $(ONLY)) $(if $(BASELINE),--baseline $(BASELINE))

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
