"""Export a model as one ONNX file, and check its masks against PyTorch's."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import Any

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=flags.MODEL)
    flags.add_output(parser, required=True, metavar="FILE", help="the ONNX file to write")
    add(
        "--size",
        type=_size,
        metavar="WxH",
        help="the input's width and height (default: those of the first sample, or 1024x512)",
    )
    add("--dynamic", action="store_true", help="accept images of any size")
    add("--batch", action="store_true", help="accept batches of N x H x W x 3, for any N")
    precisions = parser.add_mutually_exclusive_group()
    for flag, precision, purpose in [
        ("--half", "float16", "for a GPU"),
        ("--int8", "int8", "calibrated on --sample"),
    ]:
        options: dict[str, Any] = {"dest": "precision", "const": precision, "default": "float32"}
        summary = f"compute in {precision}, {purpose}"
        precisions.add_argument(flag, action="store_const", help=summary, **options)
    add(
        "--sample",
        action="append",
        metavar="INPUT",
        help="images, a video or a folder for the check and for calibrating --int8; repeatable",
    )
    add("settings", nargs="*", metavar="KEY VALUE", help="settings under INPUT.TEST to change")


def main(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.inference import Predictor
    from dec.inference.export import export_onnx

    predictor = Predictor.load(args.model, "cpu", settings=parse_overrides(args.settings))
    options = {name: vars(args)[name] for name in ("dynamic", "batch", "precision")}
    export_onnx(predictor, args.output, args.size, args.sample or (), **options)
    return 0


def _size(text: str) -> tuple[int, int]:
    """(height, width)."""
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ArgumentTypeError(f"'{text}' is not a width and a height, such as 1024x512")
    return flags.count(match[2]), flags.count(match[1])
