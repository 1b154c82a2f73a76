"""Compare models by their scores on labelled images, or rank them on unlabelled ones."""

import json
from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "models",
        nargs="+",
        metavar="MODEL",
        help=f"{flags.MODEL}; the others are compared with the first",
    )
    add(
        "--val",
        action="append",
        default=[],
        metavar="D",
        help="labelled images to score on; repeatable",
    )
    add(
        "--target",
        action="append",
        default=[],
        metavar="D",
        help="unlabelled images or a video to rank on; repeatable",
    )
    add(
        "--images",
        type=flags.count,
        default=16,
        metavar="N",
        help="how many images of each target to use (default: 16)",
    )
    add(
        "--protocol",
        default="official",
        help="the scoring protocol, from docs/scoring.md (default: official)",
    )
    add("--json", action="store_true", help="print JSON instead of tables")
    flags.add_device(parser)


def main(args: Namespace) -> int:
    from dec.report.comparison import compare
    from dec.report.comparison_tables import print_comparison

    comparison = compare(
        args.models, args.val, args.target, args.protocol, args.images, args.device
    )
    if args.json:
        print(json.dumps(comparison, indent=2))
    else:
        print_comparison(comparison)
    return 0
