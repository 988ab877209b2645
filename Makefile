PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed
PEERS := .venv-peers
PIP_INSTALL := $(BIN)/python -m pip install --quiet --no-compile
TORCH := $(shell grep -o -m 1 'torch==[0-9.]*' pyproject.toml)

# The install leaves the compiling to each module's first import, which must then keep the result.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo lint pytest pytest-plain test test-peers record-kenlm bench

demo: .venv/.demo-installed
	$(BIN)/foreword demo

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(YIELDING) $(BIN)/mypy

# The two short stages run in turn, beside the long one. They yield to it, and so fill the gaps in which its tests wait.
test: $(READY)
	$(MAKE) --jobs 2 pytest lint pytest-plain YIELDING="nice -n 8"

pytest: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

# The contract suite again, with Numba's own loader. It is mostly compiling, which a second process would repeat.
pytest-plain: $(READY)
	FOREWORD_PLAIN_NUMBA=1 OMP_NUM_THREADS=1 $(YIELDING) $(BIN)/pytest --quiet tests/model/test_contract.py

# Compare with the real kenlm module and its clients. Some tests also need lmplz, query and build_binary on PATH.
test-peers: $(PEERS)/.installed
	OMP_NUM_THREADS=1 $(PEERS)/bin/pytest tests/compat -k "with_kenlm or test_clients"

# Record KenLM's answers for `make test` again. It needs lmplz and query on PATH.
record-kenlm: $(PEERS)/.installed
	PYTHONPATH=tests $(PEERS)/bin/python tests/compat/record_kenlm.py

# make bench [DATA=folder] [BASELINE=script] [CTC_PEERS=script] [ONLY="name ..."]: see benchmarks/README.md
bench: $(READY)
	$(BIN)/python -m benchmarks $(DATA) $(if $(ONLY),--only $(ONLY)) $(if $(BASELINE),--baseline $(BASELINE)) \
		$(if $(CTC_PEERS),--ctc-peers $(CTC_PEERS))

.venv/.demo-installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".[demo]"
	touch $@

# uv is several times as quick as pip, but ignores pip's settings. So pip installs PyTorch, for which they may name
# a CPU build, and all the rest too if uv cannot reach an index.
.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --no-deps uv $(TORCH)
	$(BIN)/uv pip install --quiet --python .venv --editable ".[dev]" || $(PIP_INSTALL) --editable ".[dev]"
	touch $@

$(PEERS)/.installed: pyproject.toml
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --editable ".[peers]"
	$(PEERS)/bin/python -m pip install --quiet --no-deps pyctcdecode==0.5.0
	touch $@
