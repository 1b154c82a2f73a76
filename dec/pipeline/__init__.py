"""A recipe as resumable stages."""

from dec.pipeline.kinds import STAGE_REGISTRY, StageKind
from dec.pipeline.run import run_recipe

__all__ = ["STAGE_REGISTRY", "StageKind", "run_recipe"]
