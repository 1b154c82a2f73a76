"""Predicting with a file of `dec export`. It needs neither PyTorch nor Detectron2."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from dec.classes import Classes
from dec.data.media.value_range import ValueRange
from dec.division import Category
from dec.errors import DecError
from dec.geometry import Resize, resize
from dec.inference.prediction import Prediction
from dec.inference.predictor import Image, Predictor
from dec.utils.boxes import in_parts
from dec.utils.console import warn
from dec.utils.files import check_format_version
from dec.utils.threads import usable_cores

FORMAT_VERSION = 1
_CPU, _GPU = "CPUExecutionProvider", "CUDAExecutionProvider"
_VALUE_RANGE = "MODEL.VALUE_RANGE"


def metadata_of(predictor: Predictor) -> dict[str, str]:
    """What an exported file says of its model, as JSON by key."""
    category, model = predictor.category, predictor.model
    networks = getattr(model, "category_models", [model])
    resizes = [x.inference.resize for x in networks]
    facts = {
        "format_version": FORMAT_VERSION,
        "all_classes": [category.classes.names, category.classes.colors],
        "members": category.members,
        "source_classes": predictor.source_classes,
        "value_range": predictor.value_range,
        "input_sizes": [[x.box, x.scale, x.megapixels] for x in model.input_sizes],
        # With a box or an area, the graph itself shrinks a huge image.
        "scale": max(0 if x.box or x.megapixels else x.scale for x in resizes),
        "most_pixels": min(x.most_pixels for x in networks),
    }
    values = {"classes": predictor.classes.names, "colors": predictor.classes.colors, "dec": facts}
    return {key: json.dumps(value) for key, value in values.items()}


class ExportedModel:
    """An ONNX Runtime session, with those of a `Model`'s facts that its file records."""

    has_confidence = False

    def __init__(self, path: Path, device: str) -> None:
        self.path, self.session = path, _session(path, device)
        self.categories: dict[str, Category] = {}
        try:
            stored = self.session.get_modelmeta().custom_metadata_map
            self.facts: dict[str, Any] = json.loads(stored.get("dec", "{}"))
            check_format_version(self.facts.get("format_version", 1), FORMAT_VERSION, path)
            labels = [json.loads(stored[key]) for key in ("classes", "colors")]
            classes = Classes.named(*self.facts.get("all_classes", labels))
            self.category = Category(classes, tuple(self.facts.get("members", range(len(classes)))))
            sizes = self.facts.get("input_sizes", [])
            self.input_sizes = [Resize(tuple(box), *others) for box, *others in sizes]
            [shape] = [x.shape for x in self.session.get_inputs() if x.name == "image"]
        except (AttributeError, KeyError, TypeError, ValueError):
            raise DecError(f"{path} is an ONNX model, but not one of `dec export`.") from None
        self.has_batch = len(shape) == 4
        self.size = (shape[-3], shape[-2]) if isinstance(shape[-2], int) else None

    def eval(self) -> "ExportedModel":
        return self

    def predict(self, rgb: np.ndarray) -> np.ndarray:
        """The H x W mask of H x W x 3 bytes. A huge image goes in a `Segmenter`'s own tiles."""
        size, scale = (rgb.shape[0], rgb.shape[1]), self.facts.get("scale", 0)
        if self.size:
            return resize(self._run(resize(rgb, self.size)), size, nearest=True)
        height, width = Resize(scale=scale)(size)
        if height * width <= (most := self.facts["most_pixels"]):
            return self._run(rgb)
        planes = rgb.transpose(2, 0, 1)
        return in_parts(
            lambda tile: self._run(tile.of(planes).transpose(1, 2, 0)),
            np.concatenate,
            size,
            height / size[0],
            most,
        )

    def _run(self, rgb: np.ndarray) -> np.ndarray:
        image = np.ascontiguousarray(rgb[None] if self.has_batch else rgb)
        try:
            [mask] = self.session.run(["mask"], {"image": image})
        except Exception as error:  # its own errors have no common base
            size = f"{rgb.shape[1]}x{rgb.shape[0]}"
            raise DecError(f"{self.path} fails on an image of {size}: {_cause(error)}") from None
        return mask[0] if self.has_batch else mask


class OnnxPredictor(Predictor):
    """It gives the mask alone, at the precision and with the settings of its export."""

    has_parts = False

    def __init__(
        self, path: Path, device: str = "auto", settings: Mapping[str, Any] | None = None
    ) -> None:
        self._settings = settings or {}
        if fixed := [key for key in self._settings if key != _VALUE_RANGE]:
            raise DecError(f"{fixed[0]} is fixed in {path}. Give it to `dec export` instead.")
        super().__init__(ExportedModel(path, device), mixed=False)
        self._has_warned = False

    @property
    def source_classes(self) -> list[str]:
        return self.model.facts.get("source_classes", [])

    @property
    def value_range(self) -> ValueRange | None:
        stated = self._settings.get(_VALUE_RANGE) or self.model.facts.get("value_range")
        return tuple(stated or ()) or None

    def predict(
        self,
        rgb: Image,
        *,
        category_masks: bool = False,
        confidence: bool = False,
        resize: Resize | None = None,
    ) -> Prediction:
        path, pixels = self.model.path, self._pixels(rgb)
        if confidence:
            raise DecError(f"{path} gives the mask alone. For confidence, use the model file.")
        if resize:
            raise DecError(f"{path} resizes images as it was exported to. Use the model file.")
        if self.model.size not in (None, pixels.shape[:2]) and not self._has_warned:
            self._has_warned, (height, width) = True, self.model.size
            warn(
                f"{path} takes images of {width}x{height}, so others are stretched to that. "
                "An export with --dynamic takes any size."
            )
        return Prediction(self.model.predict(pixels))


def _session(path: Path, device: str) -> onnxruntime.InferenceSession:
    if not path.is_file():
        raise DecError(f"There is no model file {path}.")
    if not (named := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", device)):
        raise DecError(f"The device is '{device}', but an ONNX file needs auto, cpu or cuda[:N].")
    has_gpu = _GPU in onnxruntime.get_available_providers()
    gpu = [(_GPU, {"device_id": int(named[1] or 0)})] if has_gpu and device != "cpu" else []
    options = onnxruntime.SessionOptions()
    threads = os.environ.get("OMP_NUM_THREADS", "")  # as PyTorch reads it
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else usable_cores()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(path, options, [*gpu, _CPU])
    except Exception as error:  # its own errors have no common base
        raise DecError(f"{path} is damaged, or is not an ONNX model: {_cause(error)}") from None
    if device.startswith("cuda") and _GPU not in session.get_providers():
        raise DecError("ONNX Runtime finds no GPU. Install onnxruntime-gpu, or use --device cpu.")
    return session


def _cause(error: Exception) -> str:
    return str(error).strip().splitlines()[0].split(" : ", 3)[-1]
