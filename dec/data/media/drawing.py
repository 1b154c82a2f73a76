"""Overlays and sheets of images."""

import cv2
import numpy as np

from dec.classes import Classes


def overlay(rgb: np.ndarray, colors: np.ndarray) -> np.ndarray:
    """Two H x W x 3 images, half and half."""
    return cv2.addWeighted(rgb, 0.5, colors, 0.5, 0)


def mask_overlay(rgb: np.ndarray, mask: np.ndarray, classes: Classes) -> np.ndarray:
    """An H x W x 3 image under its mask's colours. A class named "background" stays clear."""
    colors = classes.paint(mask)
    if "background" in classes:
        np.copyto(colors, rgb, where=(mask == classes.index("background", ""))[..., None])
    return overlay(rgb, colors)


def contact_sheet(images: list[np.ndarray], columns: int, width: int) -> np.ndarray:
    """H x W x 3 images of at most `width`, in rows of so many."""
    return tile([images[at : at + columns] for at in range(0, len(images), columns)], [], width)


def tile(rows: list[list[np.ndarray]], captions: list[str], width: int) -> np.ndarray:
    """Lay H x W x 3 images out in a grid of captioned columns, each `width` pixels wide."""
    gap, header = 4, 26 if captions else 0
    heights = [max(len(image) for image in row) + gap for row in rows]
    shape = (header + gap + sum(heights), gap + max(map(len, rows)) * (width + gap), 3)
    sheet = np.full(shape, 32, np.uint8)
    for column, caption in enumerate(captions):
        corner = (column * (width + gap) + 2 * gap, header - gap)
        cv2.putText(sheet, caption, corner, 0, 0.55, (255, 255, 255), 1, cv2.LINE_AA)
    for top, row in zip(header + gap + np.cumsum([0, *heights[:-1]]), rows, strict=True):
        for column, image in enumerate(row):
            left = gap + column * (width + gap)
            sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet
