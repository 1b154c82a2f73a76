# Paths stay relative, so that the checkout's own may hold spaces.
CONDA ?= $(shell for tool in micromamba mamba conda; do command -v $$tool >/dev/null && echo $$tool && break; done)
PYTHON := PYTHONNOUSERSITE=1 .conda/bin/python
READY := .conda/.ready

# The solver would else settle for the CPU build, in silence, when it cannot get the CUDA one.
CUDA ?= $(if $(CONDA_OVERRIDE_CUDA)$(shell nvidia-smi -L 2>/dev/null | grep -m1 '^GPU '),yes,no)
WANTS_CUDA = $(filter yes,$(CUDA))
NO_CUDA_BUILD := The CUDA build could not be installed. Use pip (docs/installing.md), or take the CPU build with: make setup CUDA=no

.PHONY: demo test gpu-check setup format docs

demo: $(READY)
	$(PYTHON) -m dec demo

test: $(READY)
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check .
	$(PYTHON) -m mypy
	$(PYTHON) -m pytest --numprocesses auto --maxprocesses 4

gpu-check: $(READY)
	$(PYTHON) tools/gpu_check.py

format: $(READY)
	$(PYTHON) -m ruff format .
	$(PYTHON) -m ruff check --fix .

docs: $(READY)
	$(PYTHON) tools/update_docs.py
	$(PYTHON) -m mkdocs build

setup: $(READY)

.conda/.created: environment.yml
	@test -n "$(CONDA)" || { echo "Install micromamba, mamba or conda first." >&2; exit 1; }
	rm -rf .conda
	mkdir -p build
	sed 's/detectron2=0.6/&$(if $(WANTS_CUDA),=cuda*)/' environment.yml > build/environment.yml
	$(CONDA) env create --yes --quiet --prefix "$$PWD/.conda" --file build/environment.yml \
		$(if $(WANTS_CUDA),|| { echo "$(NO_CUDA_BUILD)" >&2; exit 1; })
	touch $@

$(READY): .conda/.created pyproject.toml setup.py
	$(PYTHON) -m pip install --quiet --root-user-action=ignore --no-deps --no-build-isolation --editable .
	touch $@
