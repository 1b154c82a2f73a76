"""Write the whole predictor as one ONNX model, and check it against PyTorch."""

import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=flags.MODEL)
    flags.add_output(parser, required=True, metavar="FILE", help="the ONNX model")
    add(
        "--size",
        type=_size,
        metavar="WxH",
        help="of its input (default: the sample's, or 1024x512)",
    )
    add("--sample", action="append", metavar="INPUT", help="images to check on; repeatable")
    add("settings", nargs="*", metavar="KEY VALUE", help="settings of INPUT.TEST to change")


def main(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.inference import Predictor
    from dec.inference.export import export_onnx

    predictor = Predictor.load(args.model, "cpu", settings=parse_overrides(args.settings))
    export_onnx(predictor, args.output, args.size, args.sample or ())
    return 0


def _size(text: str) -> tuple[int, int]:
    """(height, width)."""
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ArgumentTypeError(f"'{text}' is not a width and a height, such as 1024x512")
    return flags.count(match[2]), flags.count(match[1])
