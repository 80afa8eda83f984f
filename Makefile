PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test slow lint examples gpu

run: $(BIN)/.installed
	$(BIN)/python scripts/evolve.py task=mackey_glass

test: $(BIN)/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m "not slow"

slow: $(BIN)/.installed
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile -m slow

lint: $(BIN)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

examples: $(BIN)/.installed
	$(BIN)/python .ci/examples.py

gpu: $(BIN)/.installed
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no CUDA card')"
	$(BIN)/pytest -m gpu
	$(BIN)/python scripts/benchmark.py suite=speed suite.device=cuda

# Development pins torch. The package itself accepts a range. A first install that fails leaves nothing behind.
$(BIN)/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet torch==2.13.0 --editable ".[dev]" || { test -e $@ || rm -rf .venv; exit 1; }
	touch $@
