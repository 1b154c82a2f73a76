"""Generated street scenes with exact labels, for the demo and the tests."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from dec.classes import CITYSCAPES
from dec.data.media.images import write_png
from dec.geometry import Size
from dec.utils.files import write_text
from dec.utils.randomness import generator

Shade = tuple[float, float, float]


@dataclass(frozen=True)
class Style:
    """How a simulator or a camera renders the same kind of street."""

    sky: Shade
    tint: Shade = (1, 1, 1)
    haze: float = 0.0  # share of the sky's colour in everything
    noise: float = 2.0
    blur: float = 0.0


SOURCE_STYLES = {
    "noon": Style(sky=(130, 180, 240)),
    "overcast": Style(sky=(200, 205, 210), tint=(0.9, 0.92, 0.95), haze=0.12, blur=0.5),
    "morning": Style(sky=(225, 215, 190), tint=(1.05, 1.0, 0.88), noise=5),
}
TARGET_STYLE = Style(sky=(215, 160, 175), tint=(0.78, 0.66, 0.74), haze=0.1, noise=7, blur=0.6)


def write_scenes(
    folder: Path, style: Style, count: int, labelled: bool = True, size: Size = (96, 192)
) -> None:
    """Write a folder dataset. Its scenes are a function of the folder's name."""
    for index in range(count):
        image, label = draw_scene(style, size, generator(0, folder.name, index))
        for kind, pixels in {"images": image, "labels": label if labelled else None}.items():
            path = folder / kind / f"{index:04d}.png"
            if pixels is not None and not path.exists():
                write_png(path, pixels)
    if labelled and not (folder / "dataset.yaml").exists():
        write_text(folder / "dataset.yaml", "encoding: cityscapes-train-ids\n")


def draw_scene(style: Style, size: Size, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """An H x W x 3 image, and its H x W Cityscapes train ids."""
    street = _Street(size, rng)
    street.draw_backdrop(style.sky)
    things = [street.car] * 3 + [street.truck, street.bicycle, street.sign, street.light]
    things += [street.person] * 2
    for nearness, index in sorted(zip(rng.uniform(0.3, 0.95, 7), rng.permutation(9), strict=False)):
        things[index](nearness)
    image: np.ndarray = street.image * (1 - style.haze) + np.array(style.sky) * style.haze
    image *= np.array(style.tint) * rng.uniform(0.9, 1.1)
    if style.blur:
        image = cv2.GaussianBlur(image, (0, 0), style.blur)
    image += rng.normal(0, style.noise, image.shape)
    return image.clip(0, 255).astype(np.uint8), street.label


class _Street:
    """A canvas in units of its height. `nearness` is 0 at the horizon and 1 at the bottom edge."""

    def __init__(self, size: Size, rng: np.random.Generator) -> None:
        self.image, self.label = np.zeros((*size, 3)), np.zeros(size, np.uint8)
        self.rng, self.unit, self.width = rng, size[0], size[1] / size[0]
        self.horizon, self.middle = rng.uniform(0.42, 0.52), self.width * rng.uniform(0.4, 0.6)

    def draw_backdrop(self, sky: Shade) -> None:
        rng, horizon, middle = self.rng, self.horizon, self.middle
        self.box("sky", sky, 0, 0, self.width, 1)
        left = -rng.uniform(0, 0.2)
        while left < self.width:
            right, top = left + rng.uniform(0.25, 0.5), rng.uniform(0.02, horizon - 0.12)
            self.box("building", self.vary((165, 135, 115), 25), left, top, right, horizon)
            for x in np.arange(left + 0.04, right - 0.06, 0.09):
                for y in np.arange(top + 0.04, horizon - 0.06, 0.1):
                    self.box("building", (60, 70, 90), x, y, x + 0.04, y + 0.05)
            left = right + rng.uniform(0, 0.2)
        for x in rng.uniform(0, self.width, 3):
            radius = rng.uniform(0.08, 0.16)
            self.disc("vegetation", self.vary((60, 125, 55), 15), x, horizon - radius / 2, radius)
        self.box("sidewalk", self.vary((185, 180, 170), 6), 0, horizon, self.width, 1)
        for shade, far, near in [(self.vary((85, 85, 90), 6), 0.1, 0.8), ((225,) * 3, 0.003, 0.02)]:
            corners = [(-far, horizon), (far, horizon), (near, 1), (-near, 1)]
            self.polygon("road", shade, [(middle + x, y) for x, y in corners])

    def car(self, nearness: float) -> None:
        x, y, s = self.place(nearness, on_road=True)
        paint = [(190, 35, 35), (40, 70, 180), (30, 150, 160)][self.rng.integers(3)]
        body = [(-5, -1), (-5, -4), (-3.5, -7), (3.5, -7), (5, -4), (5, -1)]
        self.polygon("car", self.vary(paint, 15), [(x + u * s, y + v * s) for u, v in body])
        self.box("car", (35, 45, 60), x - 3 * s, y - 6.3 * s, x + 3 * s, y - 4.3 * s)
        for side in (-3.5, 3.5):
            self.disc("car", (20, 20, 20), x + side * s, y - s, 1.2 * s)

    def truck(self, nearness: float) -> None:
        x, y, s = self.place(nearness, on_road=True)
        self.box("truck", self.vary((235, 235, 225), 8), x - 5 * s, y - 12 * s, x + 5 * s, y)
        for level in (2, 5, 8):
            top = y - (level + 1) * s
            self.box("truck", (230, 130, 30), x - 5 * s, top, x + 5 * s, top + 1.3 * s)

    def person(self, nearness: float) -> None:
        x, y, s = self.place(nearness)
        self.box("person", (45, 40, 90), x - 1.3 * s, y - 4.5 * s, x + 1.3 * s, y)
        shirt = self.vary((190, 60, 170), 25)
        self.box("person", shirt, x - 1.7 * s, y - 9 * s, x + 1.7 * s, y - 4.5 * s)
        self.disc("person", (225, 175, 140), x, y - 10.2 * s, 1.4 * s)

    def bicycle(self, nearness: float) -> None:
        x, y, s = self.place(nearness)
        for side in (-2.6, 2.6):
            self.disc("bicycle", (25, 25, 25), x + side * s, y - 2.2 * s, 2.2 * s)
            self.disc("bicycle", (200, 200, 200), x + side * s, y - 2.2 * s, 1.1 * s)
        frame = [(x - 2.6 * s, y - 5.5 * s), (x + 2.6 * s, y - 5.5 * s), (x, y - 2 * s)]
        self.polygon("bicycle", self.vary((120, 220, 60), 15), frame)

    def sign(self, nearness: float) -> None:
        x, y, s = self.pole(nearness)
        self.disc("traffic sign", (210, 30, 30), x, y, 3 * s)
        self.disc("traffic sign", (245, 225, 70), x, y, 2 * s)

    def light(self, nearness: float) -> None:
        x, y, s = self.pole(nearness)
        self.box("traffic light", (25, 30, 25), x - 2 * s, y - 4.5 * s, x + 2 * s, y + 3.5 * s)
        for level, shade in [(-2.4, (250, 50, 40)), (1.4, (50, 240, 110))]:
            self.disc("traffic light", shade, x, y + level * s, 1.2 * s)

    def pole(self, nearness: float) -> tuple[float, float, float]:
        """Draw a pole, and return where its top is."""
        x, y, s = self.place(nearness)
        self.box("pole", (70, 85, 80), x - 0.7 * s, y - 17 * s, x + 0.7 * s, y)
        return x, y - 17 * s, s

    def place(self, nearness: float, on_road: bool = False) -> tuple[float, float, float]:
        """Where a thing stands, and the length of one of its units there."""
        across = self.rng.uniform(0, 0.8) if on_road else self.rng.uniform(1.05, 1.35)
        x = self.middle + self.rng.choice([-1, 1]) * across * (0.1 + 0.7 * nearness)
        return x, self.horizon + nearness * (1 - self.horizon), 0.012 + 0.026 * nearness

    def vary(self, shade: Shade, amount: float) -> Shade:
        red, green, blue = shade + self.rng.uniform(-amount, amount, 3)
        return red, green, blue

    def box(self, name: str, shade: Shade, x0: float, y0: float, x1: float, y1: float) -> None:
        self.polygon(name, shade, [(x0, y0), (x1, y0), (x1, y1), (x0, y1)])

    def disc(self, name: str, shade: Shade, x: float, y: float, radius: float) -> None:
        angles = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        self.polygon(
            name, shade, [(x + radius * np.cos(a), y + radius * np.sin(a)) for a in angles]
        )

    def polygon(self, name: str, shade: Shade, corners: list[tuple[float, float]]) -> None:
        points = [np.round(np.array(corners) * self.unit).astype(np.int32)]
        cv2.fillPoly(self.image, points, shade)
        cv2.fillPoly(self.label, points, (CITYSCAPES.names.index(name),))
