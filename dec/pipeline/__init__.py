"""A recipe as resumable stages."""

from dec.pipeline.distillation import Distillation
from dec.pipeline.kinds import FILES_FOLDER, STAGE_REGISTRY, StageKind
from dec.pipeline.recipe import RECIPE_REGISTRY, Draft, Recipe
from dec.pipeline.run import run_recipe

__all__ = [
    "FILES_FOLDER",
    "RECIPE_REGISTRY",
    "STAGE_REGISTRY",
    "Distillation",
    "Draft",
    "Recipe",
    "StageKind",
    "run_recipe",
]
