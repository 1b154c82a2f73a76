"""The operations of self-training, as functions on tensors."""

from dec.adaptation.classmix import classmix_masks
from dec.adaptation.color import StrongAugmentation, color_jitter, gaussian_blur
from dec.adaptation.pseudo_labels import pseudo_labels

__all__ = ["StrongAugmentation", "classmix_masks", "color_jitter", "gaussian_blur", "pseudo_labels"]
