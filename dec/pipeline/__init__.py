"""A recipe as resumable stages."""

from dec.pipeline.correction import Correction
from dec.pipeline.distillation import Distillation
from dec.pipeline.recipe import Recipe, StageSpec
from dec.pipeline.run import run_recipe
from dec.pipeline.stages import FILES_FOLDER, STAGE_REGISTRY, StageKind
from dec.registries import RECIPE_REGISTRY

__all__ = [
    "FILES_FOLDER",
    "RECIPE_REGISTRY",
    "STAGE_REGISTRY",
    "Correction",
    "Distillation",
    "Recipe",
    "StageKind",
    "StageSpec",
    "run_recipe",
]
