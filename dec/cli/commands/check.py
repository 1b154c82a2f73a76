"""Report a dataset's layout, classes, sizes and problems, and draw overlays."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "datasets", nargs="+", metavar="D", help=f"the data to check: a video, {flags.DATASET}"
    )
    flags.add_output(
        parser,
        default=Path("output/check"),
        help="the folder for the sheets of overlays (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
    flags.add_classes(parser)


def main(args: Namespace) -> int:
    from dec.classes import Classes
    from dec.data.check import check

    cfg, reports = flags.config_with_classes(args), []
    classes = Classes.from_config(cfg) if args.model or cfg.CLASSES.NAMES else None
    for name in args.datasets:
        for report in check(name, classes, args.output, cfg.DATASETS.FRAME_STRIDE):
            reports.append(report)
            if not args.json:
                report.show()
    if args.json:
        print(json.dumps([report.as_json() for report in reports], indent=2))
    return int(not all(report.is_sound for report in reports))
