"""A model file as a function from an image to its mask.

PyTorch is imported only for a model that needs it, and an exported one does not.
"""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from dec.classes import Classes
from dec.data.media.images import read_picture
from dec.data.media.listing import is_video, suffix_of
from dec.data.media.value_range import ValueRange
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction, infer

if TYPE_CHECKING:
    from dec.config import Settings

Image = np.ndarray | str | os.PathLike[str]  # H x W x 3 RGB bytes, or the path of an image file


class Predictor:
    """`Predictor.load("model.safetensors")(image)` gives the class of each pixel."""

    has_parts = True  # it can give what its model has beside the mask

    def __init__(self, model: Any, mixed: bool | None = None) -> None:
        """Unless `mixed` is False, the `Model` predicts in bfloat16 where its device has that."""
        self.model, self.mixed = model.eval(), mixed is not False

    @classmethod
    def load(
        cls,
        path: str | Path,
        device: str = "auto",
        mixed: bool | None = None,
        settings: "Settings | None" = None,
    ) -> "Predictor":
        """Load a model file, the one in a run's folder, or an ONNX file of `dec export`.

        Args:
            mixed: False predicts in float32, as a run's scoring does.
            settings: change how it predicts, as in `{"INPUT.TEST.FLIP": True}`.
        """
        settings = settings or {}
        if is_exported(path):
            from dec.inference.onnx_predictor import OnnxPredictor

            return OnnxPredictor(Path(path).expanduser(), device, settings)
        from dec.device import choose_device
        from dec.modeling.model_file import load_for_prediction

        return cls(load_for_prediction(path, settings).to(choose_device(device)), mixed)

    @property
    def category(self) -> Category:
        """The classes that the model tells apart: all, unless it is a category model."""
        return self.model.category

    @property
    def classes(self) -> Classes:
        """The names and colours of the mask's values."""
        return self.category.labels

    @property
    def categories(self) -> dict[str, Category]:
        """The model's categories by name; none for an undivided or an exported model."""
        return self.model.categories

    @property
    def source_classes(self) -> list[str]:
        """The classes that the model's sources held."""
        return list(self.model.cfg.MODEL.SOURCE_CLASSES)

    @property
    def value_range(self) -> ValueRange | None:
        """For `read_picture`: black and white, if it trained on images of more than 8 bits."""
        return tuple(self.model.cfg.MODEL.VALUE_RANGE) or None

    @overload
    def __call__(self, images: Image) -> np.ndarray: ...  # type: ignore[overload-overlap]

    @overload
    def __call__(self, images: Sequence[Image]) -> list[np.ndarray]: ...

    def __call__(self, images: Any) -> Any:
        """The H x W class indices, as bytes, of an image or its path; a list for a list."""
        if isinstance(images, list | tuple):
            return [self.predict(image).mask for image in images]
        return self.predict(images).mask

    def category_masks(self, rgb: Image) -> dict[str, np.ndarray]:
        """An H x W mask for each of the model's categories, in that category's labels."""
        return self.predict(rgb, category_masks=True).category_masks

    def stream(
        self, *inputs: str | os.PathLike[str], every: int = 1
    ) -> Iterator[tuple[Frame, np.ndarray]]:
        """Each frame of these videos, images or folders with its mask, in constant memory.

        Of a video it takes `every` n-th frame. A file that cannot be read is a `DecError`.
        """
        if every < 1:
            raise DecError(f"`every` is {every}, but must be 1 or more.")
        found = Inputs.find([os.fspath(x) for x in inputs], every, self.value_range or ())
        for frame in found.frames():
            if isinstance(frame, DecError):
                raise frame
            yield frame, self(frame.pixels)

    def predict(
        self,
        rgb: Image,
        *,
        category_masks: bool = False,
        confidence: bool = False,
        resize: Resize | None = None,
    ) -> Prediction:
        """The mask together with what else is asked for. `resize` replaces the model's own."""
        import torch

        from dec.device import predicting

        pixels = self._pixels(rgb)
        with predicting(self.model.device, self.mixed):
            return infer(
                self.model,
                torch.from_numpy(pixels).to(self.model.device).permute(2, 0, 1),
                category_masks=category_masks,
                confidence=confidence,
                resize=resize,
            )

    def _pixels(self, image: Image) -> np.ndarray:
        if isinstance(image, str | os.PathLike):
            path = Path(image).expanduser()
            if is_video(path) or path.is_dir():
                raise DecError(f"{path} is not one image. `Predictor.stream` takes it.")
            return read_picture(path, value_range=self.value_range).copy()
        rgb = np.array(image, order="C")  # a copy: torch takes no flipped or read-only arrays
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise DecError(
                f"An image must be H x W x 3 uint8 RGB, not {rgb.shape} {rgb.dtype}. "
                "dec.data.read_picture reads any file that way."
            )
        return rgb


def is_exported(path: str | Path) -> bool:
    return suffix_of(path) == ".onnx"
