"""The operations of self-training, as functions on tensors."""

from dec.adaptation.classmix import classmix_masks
from dec.adaptation.color import StrongAugmentation, color_jitter, gaussian_blur, jitter_amounts
from dec.adaptation.feature_distance import feature_distance, thing_cells
from dec.adaptation.masking import mask_patches
from dec.adaptation.pseudo_labels import pseudo_labels

__all__ = [
    "StrongAugmentation",
    "classmix_masks",
    "color_jitter",
    "feature_distance",
    "gaussian_blur",
    "jitter_amounts",
    "mask_patches",
    "pseudo_labels",
    "thing_cells",
]
