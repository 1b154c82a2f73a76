# Paths stay relative, so that the checkout's own may hold spaces.
CONDA ?= $(shell for tool in micromamba mamba conda; do command -v $$tool >/dev/null && echo $$tool && break; done)
PYTHON := PYTHONNOUSERSITE=1 .conda/bin/python
READY := .conda/.ready

.PHONY: demo test setup format

demo: $(READY)
	$(PYTHON) -m dec demo

test: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4

format: $(READY)
	$(PYTHON) -m ruff format .
	$(PYTHON) -m ruff check --fix .

setup: $(READY)

# With CONDA_OVERRIDE_CUDA set, insist on the CUDA build: the solver may else settle for the CPU one.
.conda/.created: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	rm -rf .conda
	mkdir -p build
	sed 's/detectron2=0.6/&$(if $(CONDA_OVERRIDE_CUDA),=cuda*)/' environment.yml > build/environment.yml
	$(CONDA) env create --yes --quiet --prefix "$$PWD/.conda" --file build/environment.yml
	touch $@

$(READY): .conda/.created pyproject.toml setup.py
	$(PYTHON) -m pip install --quiet --root-user-action=ignore --no-deps --no-build-isolation --editable .
	touch $@
