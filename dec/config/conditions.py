"""When a setting is read, as a test of a stage's other settings."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from detectron2.modeling import BACKBONE_REGISTRY, META_ARCH_REGISTRY, SEM_SEG_HEADS_REGISTRY

from dec.registries import ADAPTATION_REGISTRY, HOOK_REGISTRY

ARCHITECTURE, ENCODER = "MODEL.META_ARCHITECTURE", "MODEL.BACKBONE.NAME"
HEAD, METHODS = "MODEL.SEM_SEG_HEAD.NAME", "ADAPTATION.METHODS"
_REGISTRIES = {
    ARCHITECTURE: META_ARCH_REGISTRY,
    ENCODER: BACKBONE_REGISTRY,
    HEAD: SEM_SEG_HEADS_REGISTRY,
    METHODS: ADAPTATION_REGISTRY,
    "HOOKS": HOOK_REGISTRY,
}


@dataclass(frozen=True)
class Condition:
    """`a & b` keeps the words of `b`, which should be the narrower."""

    needs: str  # it completes the error "It needs ..."
    holds: Callable[[Mapping[str, Any]], object]

    def __and__(self, other: "Condition") -> "Condition":
        return Condition(other.needs, lambda x: self.holds(x) and other.holds(x))

    def __or__(self, other: "Condition") -> "Condition":
        return Condition(
            f"{self.needs}, or {other.needs}", lambda x: self.holds(x) or other.holds(x)
        )


def uses(key: str, *names: str) -> Condition:
    """The key names one of these, or a user's own part, which may read anything."""
    return Condition(
        f"{key} {' or '.join(names)}",
        lambda x: any(name in names or is_own for name, is_own in _parts(key, x)),
    )


def given(key: str) -> Condition:
    return Condition(key, lambda x: x[key])


def without(key: str) -> Condition:
    return Condition(f"a stage without {key}", lambda x: not x[key])


def own_modules(settings: Mapping[str, Any]) -> set[str]:
    """The modules of the user's own parts that these settings name."""
    keys = [key for key in _REGISTRIES if key in settings]
    named = ((_REGISTRIES[key], x) for key in keys for x, is_own in _parts(key, settings) if is_own)
    return {registry.get(name).__module__ for registry, name in named if name in registry}


def _parts(key: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    registry, value = _REGISTRIES.get(key), settings[key]
    for name in value if isinstance(value, list) else [value]:
        module = registry.get(name).__module__ if registry and name in registry else ""
        yield name, bool(registry) and not module.startswith(("dec.", "detectron2."))


ALWAYS, NEVER = Condition("", lambda _: True), Condition("", lambda _: False)
TRAINS = Condition("a stage that trains", lambda x: x["STAGE.KIND"] == "train")
ON_DATA = Condition("", lambda x: x["STAGE.KIND"] != "assemble")
SEGMENTS = TRAINS & uses(ARCHITECTURE, "Segmenter", "HRDA", "SharedDEC", "EnsembleModel")
ON_IMAGES = TRAINS & Condition(
    "a network that reads images. A fuser reads masks", lambda x: x[ARCHITECTURE] != "EnsembleModel"
)
ADAPTS = TRAINS & given(METHODS)
HAS_OWN_PART = TRAINS & Condition("a part of your own", own_modules)
