"""CARLA's three tables of tags, raw and as colours. No file says which one a recording has."""

from dataclasses import replace

from dec.classes import CITYSCAPES, Color
from dec.data.encodings import Encoding, Meaning

_FIRST = [
    "unlabelled", "building", "fence", "other", "person", "pole", "road line", "road", "sidewalk",
    "vegetation", "car", "wall", "traffic sign",
]  # fmt: skip
_SECOND = [
    *_FIRST, "sky", "ground", "bridge", "rail track", "guard rail", "traffic light", "static",
    "dynamic", "water", "terrain",
]  # fmt: skip
_THIRD = [
    "unlabelled", *CITYSCAPES.names, "static", "dynamic", "other", "water", "road line", "ground",
    "bridge", "rail track", "guard rail", "rock",
]  # fmt: skip
_OWN_COLORS: dict[str, Color] = {
    "unlabelled": (0, 0, 0),
    "static": (110, 190, 160),
    "dynamic": (170, 120, 50),
    "other": (55, 90, 80),
    "water": (45, 60, 150),
    "road line": (157, 234, 50),
    "ground": (81, 0, 81),
    "bridge": (150, 100, 100),
    "rail track": (230, 150, 140),
    "guard rail": (180, 165, 180),
    "rock": (180, 130, 70),
}
_FALLBACKS: dict[str, Meaning] = {
    "road line": ("road",),
    "person": ("pedestrian",),
    "car": ("vehicle",),
}
CARLA_ADVICE = (
    "CARLA's tags differ by version. In dataset.yaml, write 'encoding: carla-0.9.14' (0.9.14 and "
    "later), 'encoding: carla-0.9.10' (to 0.9.13) or 'encoding: carla-0.9.9' (and earlier)."
)


def _encodings(version: str, tags: list[str], recolored: dict[str, Color]) -> list[Encoding]:
    colors = dict(zip(CITYSCAPES.names, CITYSCAPES.colors, strict=True)) | _OWN_COLORS | recolored
    name = f"carla-{version}"
    common = Encoding(
        name,
        f"the encoding '{name}'",
        is_standard=True,
        fallbacks=_FALLBACKS,
        unnamed=frozenset(_OWN_COLORS),
    )
    return [
        replace(common, ids={i: (tag,) for i, tag in enumerate(tags)}, channel="red"),
        replace(
            common,
            name=f"{name}-colors",
            origin=f"the encoding '{name}-colors'",
            colors={colors[tag]: (tag,) for tag in tags},
        ),
    ]


CARLA_ENCODINGS = [
    *_encodings("0.9.9", _FIRST, {"other": (250, 170, 160)}),
    *_encodings("0.9.10", _SECOND, {"fence": (100, 40, 40), "terrain": (145, 170, 100)}),
    *_encodings("0.9.14", _THIRD, {}),
]
