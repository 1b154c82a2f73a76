# `dec run` without a recipe, where one class covers nearly all, as the wall does around cracks.
# The others are then a matter of fine texture, for which the encoder must change more.
_BASE_: source_only.yaml
SOLVER: {BACKBONE_MULTIPLIER: 0.04}
