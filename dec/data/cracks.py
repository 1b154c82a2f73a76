"""Generated cracks with exact labels, for the tutorial: clean renders, and weathered walls."""

from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from dec.classes import Classes
from dec.errors import DecError
from dec.utils.files import atomic
from dec.utils.randomness import generator

COUNTS = {"sim": 100, "photos": 30, "val": 12}
SIZE = (160, 224)
_CLASSES = Classes.named(["background", "crack"])


def write_cracks(folder: Path) -> None:
    """Write the datasets `sim`, `photos` and `val`, and the labels of `photos` in `truth`.

    No file that exists is changed.
    """
    files = _files()
    for name, content in files.items():
        if (folder / name).exists() and (folder / name).read_bytes() != content:
            raise DecError(f"{folder / name} exists, with other content. Choose another --output.")
    for name, content in files.items():
        if not (folder / name).exists():
            with atomic(folder / name, sync=False) as temporary:
                temporary.write_bytes(content)


def _files() -> dict[str, bytes]:
    files = {}
    for dataset, count in COUNTS.items():
        for index in range(count):
            rng, name = generator(0, dataset, index), f"{index:03d}"
            label = _draw_cracks(rng)
            pixels = (_render if dataset == "sim" else _photograph)(label, rng)
            image = _encoded(pixels.clip(0, 255).astype(np.uint8), "JPEG")
            if dataset == "photos":
                files[f"photos/{name}.jpg"] = image
                # In the colours of the masks of `dec pick`, which these can then replace.
                files[f"truth/{name}.png"] = _encoded(_CLASSES.paint(label), "PNG")
            else:
                files[f"{dataset}/images/{name}.jpg"] = image
                files[f"{dataset}/labels/{name}.png"] = _encoded(label * 255, "PNG")
                files[f"{dataset}/dataset.yaml"] = b"values: {0: background, 255: crack}\n"
    return files


def _encoded(pixels: np.ndarray, kind: str) -> bytes:
    Image.fromarray(pixels).save(buffer := BytesIO(), kind, quality=90)
    return buffer.getvalue()


def _draw_cracks(rng: np.random.Generator) -> np.ndarray:
    """H x W bytes, 1 on a crack: a random walk across the image, and a branch of it."""
    label = np.zeros(SIZE, np.uint8)
    angle = rng.uniform(0, 2 * np.pi)
    start = rng.uniform(0.3, 0.7, 2) * SIZE[::-1]
    for turn, steps in [(0, 22), (np.pi, 22), (rng.uniform(0.8, 2.3), int(rng.integers(3, 12)))]:
        angles = angle + turn + rng.normal(0, 0.15, steps).cumsum() + rng.normal(0, 0.5, steps)
        moves = 6 * np.stack([np.cos(angles), np.sin(angles)], axis=1)
        points = np.vstack([start, start + moves.cumsum(axis=0)]).round().astype(np.int32)
        cv2.polylines(label, [points], False, [1], int(rng.integers(2, 5)))
    return label


def _render(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """H x W x 3 floats: a black crack in clean, evenly lit concrete."""
    wall = rng.uniform(150, 210) + 5 * _noise(rng, 12) + 3 * _noise(rng, 1)
    return (wall * (1 - 0.8 * label))[..., None].repeat(3, axis=2)


def _photograph(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """H x W x 3 floats: a fainter crack, among joints, stains and a shadow that are no cracks."""
    grid = np.zeros(SIZE, np.uint8)
    x, y = rng.integers(0, 110), rng.integers(0, 80)
    grid[y :: rng.integers(70, 110)] = grid[:, x :: rng.integers(90, 150)] = 1
    joints = cv2.dilate(grid, np.ones((3, 3), np.uint8))
    shade = 1 + 0.08 * _noise(rng, 30) + 0.07 * _noise(rng, 3)
    shade *= 1 - 0.45 * (_noise(rng, 7) > 1.9)
    shade *= 1 - 0.3 * (_noise(rng, 90) > 0.6)
    shade *= 1 - np.maximum(0.55 * joints, rng.uniform(0.35, 0.6) * label)
    paint = np.array([185, 150, 115]) * rng.uniform(0.7, 1.15) + rng.uniform(-15, 15, 3)
    image = cv2.GaussianBlur(shade[..., None] * paint, (0, 0), 0.8)
    return image + rng.normal(0, 5, image.shape)


def _noise(rng: np.random.Generator, grain: int) -> np.ndarray:
    """H x W smooth noise of a deviation near 1, with features of about `grain` pixels."""
    coarse = rng.normal(size=(SIZE[0] // grain + 2, SIZE[1] // grain + 2))
    return cv2.resize(coarse, SIZE[::-1], interpolation=cv2.INTER_CUBIC)
