name: dec
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11
  - detectron2=0.6
  - pytorch>=2.10
  - timm
  - py-opencv=*=headless*
  - av
  - tifffile
  - h5py
  - safetensors
  - rich
  - jinja2
  - matplotlib-base
  - onnx
  - onnxruntime
  - onnxscript
  - pycocotools
  - scikit-learn
  - tensorboard
  - pip
  - setuptools
  # Development
  - ruff
  - mypy
  - types-pyyaml
  - pytest
  - pytest-xdist
  - hypothesis
  - pip:
      # conda-forge has no builds of these that fit beside its Detectron2.
      - imagecodecs
      - import-linter
      - pillow-heif
      # The manual's notebook and site.
      - jupytext
      - mkdocs>=1.6,<2
