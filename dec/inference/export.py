"""`dec export`: the whole predictor as one ONNX model, checked against PyTorch."""

import json
import logging
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnxscript import optimizer
from torch import Tensor, nn

from dec.data.media.images import MAX_PIXELS
from dec.data.media.provenance import mark, refuse_to_replace, seal
from dec.data.media.value_range import ValueRange
from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.errors import DecError
from dec.geometry import Size, resize
from dec.inference.inputs import Inputs
from dec.inference.onnx_operators import OPSET, TRANSLATIONS
from dec.inference.predictor import Predictor
from dec.modeling import Model
from dec.utils.console import say

LEAST_AGREEMENT = 0.999
_COMMAND = "dec export"
_DEFAULT_SIZE = (512, 1024)
_SAMPLES = 3
_MOST_BYTES_IN_ONE_FILE = 1900 * 2**20  # a protobuf ends at 2 GB


def export_onnx(
    predictor: Predictor, output: Path, size: Size | None = None, samples: Sequence[str] = ()
) -> float:
    """Write a model from "image", H x W x 3 RGB bytes, to "mask", H x W bytes.

    Returns the least share of an image's pixels on which ONNX Runtime agrees with PyTorch. Below
    `LEAST_AGREEMENT`, nothing is written.

    Args:
        predictor: on the CPU.
        size: of the input; by default, that of the first sample.
        samples: the images or folders to compare on; by default, generated scenes.
    """
    refuse_to_replace([output], _COMMAND)
    model, weights_file = predictor.model, output.with_name(f"{output.name}.data")
    is_large = sum(x.nbytes for x in model.state_dict().values()) > _MOST_BYTES_IN_ONE_FILE
    if is_large and weights_file.exists() and not output.exists():
        raise DecError(f"{weights_file} would be replaced. Choose another output.")
    images = _images(samples, size, predictor.value_range)
    height, width = images[0].shape[:2]
    output.parent.mkdir(parents=True, exist_ok=True)
    # Not `atomic`: a large model names its file of weights, so both need their final names.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".export", dir=output.parent) as folder:
        say(f"Exporting for images of {width}x{height}")
        program, draft = _program(model, images[0]), Path(folder, output.name)
        program.model.producer_name = _COMMAND
        program.model.producer_version = mark(_COMMAND)
        program.model.metadata_props["classes"] = json.dumps(predictor.classes.names)
        program.model.metadata_props["colors"] = json.dumps(predictor.classes.colors)
        program.save(draft, external_data=is_large)
        seal(draft)
        agreement = _agreement(draft, predictor, images)
        if agreement < LEAST_AGREEMENT:
            raise DecError(
                f"ONNX Runtime agrees with PyTorch on only {agreement:.3%} of the pixels, so "
                f"{output} was not written."
            )
        for file in Path(folder).iterdir():
            file.replace(output.with_name(file.name))
    written = f"{output} and {weights_file}" if is_large else output
    say(f"Wrote {written}. ONNX Runtime agrees with PyTorch on {agreement:.3%} of the pixels.")
    return agreement


class _WholePredictor(nn.Module):
    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, image: Tensor) -> Tensor:
        return self.model.predict(image.permute(2, 0, 1))


def _program(model: Model, image: np.ndarray) -> Any:
    try:
        with _quietly(), torch.no_grad():
            program: Any = torch.onnx.export(
                _WholePredictor(model).eval(),
                (torch.from_numpy(image),),
                input_names=["image"],
                output_names=["mask"],
                opset_version=OPSET,
                custom_translation_table=TRANSLATIONS,
                # It mixes up the biases of convolutions that share an input, as in ASPP.
                optimize=False,
                verbose=False,
            )
            optimizer.inline(program.model)
            optimizer.fold_constants(program.model)
            optimizer.remove_unused_nodes(program.model)
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise DecError(f"PyTorch cannot export this model to ONNX: {cause}") from None
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with this machine's paths
    return program


def _agreement(file: Path, predictor: Predictor, images: list[np.ndarray]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
    session = onnxruntime.InferenceSession(file, options, ["CPUExecutionProvider"])
    return min(float((session.run(None, {"image": x})[0] == predictor(x)).mean()) for x in images)


def _images(
    samples: Sequence[str], size: Size | None, known: ValueRange | None
) -> list[np.ndarray]:
    """A few H x W x 3 images of one size."""
    if size and size[0] * size[1] > MAX_PIXELS:
        raise DecError(f"--size is above the limit of {MAX_PIXELS // 10**6} megapixels.")
    if samples:
        inputs = Inputs.find(samples, known_range=known or ())
        images = [inputs.read(name) for name in list(inputs.images)[:_SAMPLES]]
        if not images:
            raise DecError(f"There is no image in {', '.join(samples)}.")
    else:
        generators = map(np.random.default_rng, range(_SAMPLES))
        images = [draw_scene(TARGET_STYLE, _DEFAULT_SIZE, rng)[0] for rng in generators]
    return [resize(image, size or images[0].shape[:2]) for image in images]


@contextmanager
def _quietly() -> Iterator[None]:
    """The exporter warns of its own internals, and the comparison decides anyway."""
    before = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(before)
