PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN = $(VENV)/bin
LAYERS = abstractions circuits cli core lessons linking tasks

.PHONY: demo test lint types docs examples reproduce bench calibrate

demo: $(VENV)/installed
	$(BIN)/crosslevel link dopamine --out results/dopamine

test: $(VENV)/installed-dev
	$(BIN)/python -m pytest -n auto

lint: $(VENV)/installed-dev types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

# The folders install under one namespace, which mypy and editors can follow only through links.
types: $(VENV)/installed-dev
	rm -rf build/types && mkdir -p build/types/crosslevel
	ln -s $(addprefix ../../../,$(LAYERS) $(wildcard api/*.py api/py.typed)) build/types/crosslevel
	MYPYPATH=build/types $(BIN)/mypy -p crosslevel

docs: $(VENV)/installed-docs
	$(BIN)/python -m sphinx --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/docs
	@echo "Open build/docs/index.html"

examples: $(VENV)/installed-dev
	$(BIN)/python docs/tools/examples.py

reproduce: $(VENV)/installed-dev examples
	$(BIN)/python -m pytest -n auto -m reproduction
	$(BIN)/python benchmarks/reproduce.py results/reproduce

bench: $(VENV)/installed-bench $(VENV)/hssm/installed
	$(BIN)/python benchmarks/circuit.py
	$(BIN)/python benchmarks/diffusion.py
	$(BIN)/python benchmarks/hierarchical.py $(VENV)/hssm/bin/python
	$(BIN)/python benchmarks/subjects.py
	$(BIN)/python benchmarks/workers.py
	$(BIN)/python benchmarks/explorer.py

calibrate: $(VENV)/installed-dev
	$(BIN)/python -m crosslevel.circuits.basal_ganglia.calibration
	$(BIN)/python -m crosslevel.circuits.prefrontal.calibration

$(BIN)/python:
	@command -v $(PYTHON) > /dev/null || { echo "$(PYTHON) was not found. Install it, or run: make PYTHON=/path/to/python"; exit 1; }
	$(PYTHON) -m venv $(VENV)

# HSSM needs an older NumPy than crosslevel does.
$(VENV)/hssm/installed: | $(BIN)/python
	$(BIN)/python -m venv $(VENV)/hssm
	$(VENV)/hssm/bin/python -m pip install --quiet "hssm>=0.5"
	touch $@

$(VENV)/installed: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev $(VENV)/installed-bench $(VENV)/installed-docs: $(VENV)/installed-%: setup.cfg | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[$*]"
	touch $@ $(VENV)/installed
