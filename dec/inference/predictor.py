"""A model file as a function from an image to its mask."""

from pathlib import Path

import numpy as np
import torch

from dec.classes import Classes
from dec.config.declaration import DECLARED, Settings, setting_of, split_role
from dec.data.media.value_range import ValueRange
from dec.device import choose_device, predicting
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize
from dec.inference.prediction import Prediction, infer
from dec.modeling import Model, load_segmenter


class Predictor:
    """`Predictor.load("model.safetensors")(rgb)` gives the class of each pixel."""

    def __init__(self, model: Model, mixed: bool | None = None) -> None:
        """`mixed` predicts in bfloat16 where the device has it. By default, a GPU does."""
        self.model = model.eval()
        self.mixed = model.device.type == "cuda" if mixed is None else mixed

    @classmethod
    def load(
        cls,
        path: str | Path,
        device: str = "auto",
        mixed: bool | None = None,
        settings: Settings | None = None,
    ) -> "Predictor":
        """Load a model file, or the one in a run's folder.

        `settings` change how it predicts, as in `{"INPUT.TEST.FLIP": True}`.
        """
        for key in settings or {}:
            if not setting_of(key).predicts or split_role(key)[0] not in ("", "DEC.ENSEMBLE"):
                known = ", ".join(key for key, setting in DECLARED.items() if setting.predicts)
                raise DecError(f"{key} cannot be changed on a trained model. These can: {known}.")
        model = load_segmenter(path, settings)
        if (settings or {}).get("INPUT.TEST.STRIDE") and not all(
            x.inference.window for x in getattr(model, "category_models", [model])
        ):
            raise DecError("INPUT.TEST.STRIDE has no effect without INPUT.TEST.WINDOW.")
        return cls(model.to(choose_device(device)), mixed)

    @property
    def classes(self) -> Classes:
        """The names and colours of the mask's values."""
        return self.model.category.labels

    @property
    def categories(self) -> dict[str, Category]:
        """The model's categories by name; none for an undivided model."""
        return self.model.categories

    @property
    def value_range(self) -> ValueRange | None:
        """For `read_picture`: black and white, if it trained on images of more than 8 bits."""
        return tuple(self.model.cfg.MODEL.VALUE_RANGE) or None

    def __call__(self, rgb: np.ndarray) -> np.ndarray:
        """The H x W class indices, as bytes, of an H x W x 3 image of RGB bytes."""
        return self.predict(rgb).mask

    def category_masks(self, rgb: np.ndarray) -> dict[str, np.ndarray]:
        """An H x W mask for each of the model's categories, in that category's labels."""
        return self.predict(rgb, category_masks=True).category_masks

    def predict(
        self,
        rgb: np.ndarray,
        *,
        category_masks: bool = False,
        confidence: bool = False,
        resize: Resize | None = None,
    ) -> Prediction:
        """The mask together with what else is asked for. `resize` replaces the model's own."""
        with predicting(self.model.device, self.mixed):
            return infer(
                self.model,
                self._tensor(rgb),
                category_masks=category_masks,
                confidence=confidence,
                resize=resize,
            )

    def _tensor(self, rgb: np.ndarray) -> torch.Tensor:
        rgb = np.array(rgb, order="C")  # a copy: torch takes no flipped or read-only arrays
        if rgb.dtype != np.uint8 or rgb.ndim != 3 or rgb.shape[2] != 3 or not rgb.size:
            raise DecError(
                f"An image must be H x W x 3 uint8 RGB, not {rgb.shape} {rgb.dtype}. "
                "dec.data.read_picture reads any file that way."
            )
        return torch.from_numpy(rgb).to(self.model.device).permute(2, 0, 1)
