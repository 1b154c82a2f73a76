"""What the stages do. Importing this registers the built-in ones."""

from dec.pipeline.stages import fusion, masks, training
from dec.pipeline.stages.base import FILES_FOLDER, MASK_BYTES, StageKind, stage_kind
from dec.registries import STAGE_REGISTRY

__all__ = [
    "FILES_FOLDER",
    "MASK_BYTES",
    "STAGE_REGISTRY",
    "StageKind",
    "fusion",
    "masks",
    "stage_kind",
    "training",
]
