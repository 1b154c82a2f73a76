"""Averaging a tuned model with the one that it started from (Wortsman et al., 2022)."""

from torch import nn


def average_weights(model: nn.Module, start: nn.Module, share: float) -> None:
    """Move the model's weights and batch statistics this `share` of the way back to the start's."""
    first = start.state_dict()
    for name, weights in model.state_dict().items():
        if weights.is_floating_point():
            weights.lerp_(first[name], share)
