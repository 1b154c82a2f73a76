"""Improve a finished run with a few corrected images. The result is a new run."""

import inspect
from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="the folder of the run to improve, which is not changed")
    add(
        "corrections",
        nargs="+",
        metavar="D",
        help="the corrections: a folder from `dec pick`, a labelling tool's export or any labelled "
        "dataset. KEY VALUE settings may follow",
    )
    flags.add_output(parser, required=True, help="the new run's folder")
    add(
        "--images",
        action="append",
        default=[],
        metavar="D",
        help="where to find the images of an export that has none; repeatable",
    )
    add(
        "--keep-unchanged",
        action="store_true",
        help="also train on masks that nobody changed, because they are right",
    )
    add(
        "--val",
        action="append",
        metavar="D",
        help="labelled images to score on; repeatable (default: the run's validation sets)",
    )
    add(
        "--minutes",
        type=float,
        metavar="N",
        help="fit the training into this many minutes (default: steps by the number of images)",
    )
    add(
        "--devices",
        type=flags.comma_list,
        default=[],
        metavar="LIST",
        help="run independent stages side by side on these devices, as in `dec run`",
    )
    add("--overwrite", action="store_true", help="replace other work in the new run's folder")


def main(args: Namespace) -> int:
    from dec.api import correct

    args.corrections, args.settings = flags.split_settings(args.corrections)
    correct(**{name: getattr(args, name) for name in inspect.signature(correct).parameters})
    return 0
