"""The registries of our own kinds of part. Encoders, heads and networks use Detectron2's."""

from typing import Any

from detectron2.utils.registry import Registry

from dec.errors import DecError

ADAPTATION_REGISTRY = Registry("ADAPTATION")  # hooks, for the names in ADAPTATION.METHODS
HOOK_REGISTRY = Registry("HOOK")  # hooks, for the names in HOOKS
STAGE_REGISTRY = Registry("STAGE")  # subclasses of `StageKind`, for the name in STAGE.KIND
RECIPE_REGISTRY = Registry("RECIPE")  # subclasses of `Recipe`, which say what they apply to


def registered(registry: Any, name: str, what: str) -> Any:
    """The part of this name. `what` names the setting, for the error."""
    if name not in (parts := dict(registry)):
        known = ", ".join(parts) or "(none is registered)"
        raise DecError(
            f"{what} is '{name}', but must be one of: {known}. For a part of your own, name the "
            "file that registers it with --plugin."
        )
    return parts[name]
