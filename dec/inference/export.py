"""`dec export`: the whole predictor as one ONNX model, checked against PyTorch."""

import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from dec.data.media.images import MAX_PIXELS
from dec.data.media.provenance import mark, refuse_to_replace, seal
from dec.data.media.value_range import ValueRange
from dec.data.scenes import TARGET_STYLE, draw_scene
from dec.errors import DecError, one_of
from dec.geometry import Size, resize
from dec.inference.inputs import Inputs
from dec.inference.onnx_graph import trace
from dec.inference.onnx_precision import in_int8, smoothed, to_float16
from dec.inference.onnx_predictor import OnnxPredictor, metadata_of
from dec.inference.predictor import Predictor
from dec.utils.console import say, track

# With PyTorch in float32. The last two allow for rounding, and still catch a broken graph.
LEAST_AGREEMENT = {"float32": 0.999, "float16": 0.97, "int8": 0.85}
_LEAST_AT_ANY_SIZE = 0.995
_COMMAND = "dec export"
_DEFAULT_SIZE = (512, 1024)
_CHECKED, _CALIBRATED = 3, 8  # images
_MOST_CALIBRATED_PIXELS = 2**20  # of an image once resized: the calibration keeps all its maps
_MOST_BYTES_IN_ONE_FILE = 1900 * 2**20  # a protobuf ends at 2 GB


def export_onnx(
    predictor: Predictor,
    output: Path,
    size: Size | None = None,
    samples: Sequence[str] = (),
    *,
    dynamic: bool = False,
    batch: bool = False,
    precision: str = "float32",
) -> float:
    """Write a model from "image", H x W x 3 RGB bytes, to "mask", H x W bytes.

    Returns the least share of an image's pixels on which ONNX Runtime agrees with PyTorch. Below
    `LEAST_AGREEMENT`, nothing is written.

    Args:
        predictor: on the CPU.
        size: of the input; by default, that of the first sample.
        samples: the images, videos or folders to compare on, and to calibrate int8 on; by default,
            generated scenes.
        dynamic: the input has any size, and `size` is only that of the comparison.
        batch: the input and the output have a first axis of any number of images.
        precision: of the networks: "float32", "float16" or "int8".
    """
    least = LEAST_AGREEMENT[one_of(precision, LEAST_AGREEMENT, "The precision")]
    if isinstance(predictor, OnnxPredictor):
        raise DecError(f"{predictor.model.path} is exported already. Give the model file.")
    if precision == "int8" and not samples:
        raise DecError("--int8 needs --sample, with images like those that the model will see.")
    refuse_to_replace([output], _COMMAND)
    model, weights_file = predictor.model, output.with_name(f"{output.name}.data")
    is_large = sum(x.nbytes for x in model.state_dict().values()) > _MOST_BYTES_IN_ONE_FILE
    if is_large and weights_file.exists() and not output.exists():
        raise DecError(f"{weights_file} would be replaced. Choose another output.")
    if is_large and precision == "int8":
        raise DecError("--int8 takes a model of up to 2 GB.")
    count = _CHECKED + _CALIBRATED * (precision == "int8")
    images = _images(samples, count, size, predictor.value_range)
    size = None if dynamic else images[0].shape[:2]
    images = [resize(image, size) for image in images] if size else images
    # The check is on images that the calibration has not seen, if there are enough.
    checked = images[:: max(len(images) // _CHECKED, 1)][:_CHECKED]
    others = [x for x in images if not any(x is y for y in checked)]
    if dynamic:  # a size that the tracing has fixed by mistake shows on another shape
        least = min(least, _LEAST_AT_ANY_SIZE)
        height, width = checked[-1].shape[:2]
        checked.append(checked[-1][: height * 4 // 5 + 1, : min(height, width) * 3 // 5 + 1])
    say(f"Exporting for images of {f'{size[1]}x{size[0]}' if size else 'any size'}")
    if precision == "int8":
        calibrated = others if len(others) >= _CHECKED else images
        calibrated = calibrated if size else [_middle(x, predictor) for x in calibrated]
        graph = trace(smoothed(model, calibrated), size, batch)
        graph = in_int8(graph, [x[None] if batch else x for x in calibrated])
    else:
        graph = trace(model, size, batch)
    if precision == "float16":
        to_float16(graph)
    graph.producer_name, graph.producer_version = _COMMAND, mark(_COMMAND)
    graph.metadata_props.update(metadata_of(predictor))
    output.parent.mkdir(parents=True, exist_ok=True)
    # Not `atomic`: a large model names its file of weights, so both need their final names.
    with tempfile.TemporaryDirectory(prefix=".", suffix=".export", dir=output.parent) as folder:
        draft = Path(folder, output.name)
        ir.save(graph, draft, "protobuf", weights_file.name if is_large else None)
        del graph
        seal(draft)
        agreement, speed = _compare(OnnxPredictor(draft, "cpu"), predictor, checked)
        if agreement < least:
            raise DecError(
                f"ONNX Runtime agrees with PyTorch on only {agreement:.3%} of the pixels, so "
                f"{output} was not written."
            )
        for file in Path(folder).iterdir():
            file.replace(output.with_name(file.name))
    written = f"{output} and {weights_file}" if is_large else output
    say(f"Wrote {written}. ONNX Runtime agrees with PyTorch on {agreement:.3%} of the pixels.")
    say(speed)
    return agreement


def _compare(exported: Predictor, own: Predictor, images: list[np.ndarray]) -> tuple[float, str]:
    """The least agreement on an image, and a sentence on the speed."""
    masks, seconds = [], []
    for name, predictor in [("ONNX Runtime", exported), ("PyTorch", Predictor(own.model, False))]:
        times = [time.perf_counter()]
        for image in track(images, f"checking with {name}", len(images)):
            masks.append(predictor(image))
            times.append(time.perf_counter())
        seconds.append(np.median(np.diff(times)))
    pairs = zip(masks[: len(images)], masks[len(images) :], strict=True)
    return min(float((theirs == ours).mean()) for theirs, ours in pairs), (
        f"On this CPU an image takes {seconds[0] * 1e3:,.0f} ms in ONNX Runtime, and "
        f"{seconds[1] * 1e3:,.0f} ms in PyTorch with float32."
    )


def _images(
    samples: Sequence[str], count: int, size: Size | None, known: ValueRange | None
) -> list[np.ndarray]:
    """Up to `count` H x W x 3 images, from all over the samples."""
    if size and size[0] * size[1] > MAX_PIXELS:
        raise DecError(f"--size is above the limit of {MAX_PIXELS // 10**6} megapixels.")
    if samples:
        images = [frame.pixels for frame in Inputs.find(samples, 1, known or ()).spread(count)]
        if not images:
            raise DecError(f"There is no image in {', '.join(samples)}.")
    else:
        generators = map(np.random.default_rng, range(count))
        images = [draw_scene(TARGET_STYLE, _DEFAULT_SIZE, rng)[0] for rng in generators]
    return [resize(image, size) for image in images] if size else images


def _middle(image: np.ndarray, predictor: Predictor) -> np.ndarray:
    """Of an image that is large once resized, a strip of its full height."""
    resizes, (height, width) = predictor.model.input_sizes, image.shape[:2]
    if resizes[0].box or resizes[0].megapixels:  # a part would be enlarged to the same size
        return image
    kept = min(max(int(_MOST_CALIBRATED_PIXELS / resizes[0].scale ** 2 / height), 64), width)
    return np.ascontiguousarray(image[:, (width - kept) // 2 :][:, :kept])
