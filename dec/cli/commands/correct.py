"""Improve a finished run with a few corrected images. The result is a new run."""

import inspect
from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="the run's folder. It is not changed")
    add(
        "corrections",
        nargs="+",
        metavar="D",
        help="the folder of `dec pick`, a labelling tool's export, or any labelled dataset; then "
        "any KEY VALUE pairs",
    )
    flags.add_output(parser, required=True, help="the new run's folder")
    add(
        "--images",
        action="append",
        default=[],
        metavar="D",
        help="where the images are, if an export has none and they are not found; repeatable",
    )
    add("--keep-unchanged", action="store_true", help="masks that nobody changed are right")
    add("--val", action="append", metavar="D", help="images to score on (default: the run's)")
    add("--minutes", type=float, metavar="N", help="the time to take (default: by the images)")
    add("--devices", type=flags.comma_list, default=[], metavar="LIST", help="as in `dec run`")
    add("--overwrite", action="store_true", help="replace other work in the new run's folder")


def main(args: Namespace) -> int:
    from dec.api import correct

    args.corrections, args.settings = flags.split_settings(args.corrections)
    correct(**{name: getattr(args, name) for name in inspect.signature(correct).parameters})
    return 0
