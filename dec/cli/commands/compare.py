"""Set models side by side: by their scores with labels, or by a ranking without."""

import json
from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("models", nargs="+", metavar="MODEL", help=f"{flags.MODEL}; differences are from the first")
    add("--val", action="append", default=[], metavar="D", help="labelled images; repeatable")
    add(
        "--target",
        action="append",
        default=[],
        metavar="D",
        help="unlabelled images or a video; repeatable",
    )
    add("--images", type=flags.count, default=16, metavar="N", help="of each target (default: 16)")
    add("--protocol", default="official", help="a name in docs/scoring.md (default: official)")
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
