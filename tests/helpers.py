"""Small recipes and files that many tests need."""

import json
from pathlib import Path

import numpy as np
import yaml
from PIL import Image

from dec.cli import main
from dec.config import config_from, dump_settings
from dec.config.nodes import changed
from dec.pipeline.recipe import build_recipe

ROOT = Path(__file__).parent.parent
TINY_NETWORK = {
    "MODEL.BACKBONE.NAME": "build_resnet_backbone",
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.OUT_FEATURES": ["res2"],
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res2"],
    "MODEL.SEM_SEG_HEAD.PROJECT_CHANNELS": [],
    "MODEL.SEM_SEG_HEAD.ASPP_CHANNELS": 8,
    "MODEL.SEM_SEG_HEAD.CLASSIFIER_STD": 0.5,
}
TINY_TRAINING = {
    "INPUT.CROP.SIZE": [32, 48],
    "SOLVER.MAX_ITER": 3,
    "SOLVER.WARMUP_ITERS": 0,
    "SOLVER.BASE_LR": 0.01,
}
TINY = TINY_NETWORK | TINY_TRAINING
TINY_VIT = {
    "MODEL.BACKBONE.NAME": "build_vit_backbone",
    "MODEL.TIMM.NAME": "test_vit",  # timm's: 6 blocks of width 64, patches of 16
    "MODEL.SEM_SEG_HEAD.NAME": "VFMHead",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res5"],
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": 8,
}


def datasets_in(scenes):
    return {
        "DATASETS.TRAIN": [str(scenes / "noon"), str(scenes / "overcast")],
        "DATASETS.TARGET": [str(scenes / "target")],
        "DATASETS.TEST": [str(scenes / "val")],
    }


def tiny_config(scenes, output, settings=None):
    """One tiny network, in float32."""
    own = {"OUTPUT_DIR": str(output), "SOLVER.AMP.ENABLED": False}
    return inherited(TINY | datasets_in(scenes) | own | (settings or {}))


def inherited(settings):
    """A config whose settings came from a base, so that they need not all be read."""
    return changed(config_from({}), settings)


def dump_config(cfg):
    """YAML of what its recipe reads."""
    return dump_settings(build_recipe(cfg).read_settings())


def write_recipe(path, scenes, settings=None, roles=True):
    """A whole DEC recipe of tiny networks, with two categories."""
    others = {
        f"DEC.{role}.{key}": value
        for role in ("SOURCE_MODELS", "ENSEMBLE") * roles
        for key, value in TINY.items()
    }
    method = {"ADAPTATION.METHODS": ["DACS"], "DEC.DIVISION": "BT+VH"}
    base = path.with_name(f"base-of-{path.name}")
    base.write_text(yaml.safe_dump(TINY | others | method | datasets_in(scenes)))
    path.write_text(yaml.safe_dump({"_BASE_": base.name} | (settings or {}), sort_keys=False))
    return path


def run_dec(*arguments):
    return main([str(argument) for argument in arguments])


def run_with_baselines(folder, scenes, settings):
    """Run the tiny recipe with these settings, and return the run's folder."""
    recipe = write_recipe(folder / "a.yaml", scenes, settings)
    assert run_dec("run", "--config-file", recipe, "--output", folder / "run", "--baselines") == 0
    return folder / "run"


def results_of(folder):
    return json.loads((folder / "results.json").read_text())


def save(path, pixels, palette=None, **options):
    """Write an array, or a PIL image, in the format of the path's suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    image = pixels if isinstance(pixels, Image.Image) else Image.fromarray(np.asarray(pixels))
    if palette is not None:
        image.putpalette(np.asarray(palette, np.uint8).tobytes())
    image.save(path, **options)
    return path


def random_image(height=12, width=16, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)


def write_dataset(folder, labels, description=None):
    """A folder dataset with a random image for each label, by name."""
    for name, label in labels.items():
        label = np.asarray(label, np.uint8)
        save(folder / "images" / f"{name}.png", random_image(*label.shape[:2]))
        save(folder / "labels" / f"{name}.png", label)
    if description:
        (folder / "dataset.yaml").write_text(description, encoding="utf-8")
    return folder
