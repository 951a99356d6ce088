# Every target does its own set-up, in .venv.
PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WARMED := .venv/.warmed
SPHINX := .venv/.sphinx

.PHONY: demo lab test test-all lint verify bench notebooks pictures docs

demo: $(INSTALLED)
	$(BIN)/workbench demo

lab: $(INSTALLED)
	$(BIN)/jupyter lab notebooks/01-quick-start.ipynb

test: $(WARMED)
	$(BIN)/pytest -n 2 --dist loadfile -m quick

test-all: $(WARMED)
	$(BIN)/pytest -n 2 --dist loadfile -m 'not (quick or slow or browser)'
	$(BIN)/pytest -m 'browser and not slow'  # alone, since a browser without a GPU needs both cores

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32
	$(BIN)/lint-imports

verify: $(WARMED)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[docs,frameworks]'
	$(BIN)/pytest -m slow -rP $(if $(ONLY),-k '$(ONLY)')

bench: $(WARMED)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[bench]'
	$(BIN)/python benchmarks/run.py $(ONLY)

notebooks: $(WARMED)
	$(BIN)/python scripts/build_notebooks.py $(ONLY)

pictures: $(WARMED)
	$(BIN)/python scripts/draw_pictures.py
	$(BIN)/python scripts/record_dashboard.py

docs: $(SPHINX)
	rm -rf build/site  # so that no link is checked against a page that has gone
	$(BIN)/sphinx-build --quiet --fail-on-warning --conf-dir docs/site . build/site
	@echo "Open build/site/index.html"

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	$(BIN)/python -m compileall -q -j0 workbench widgets  # as pip does, but not for an editable install
	touch $@

$(WARMED): $(INSTALLED)
	$(BIN)/workbench doctor --warm
	touch $@

$(SPHINX): $(INSTALLED)
	$(BIN)/pip install --quiet -c constraints.txt -e '.[docs]'
	touch $@
