"""Score a folder of predictions against a dataset's labels."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags
from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--val", required=True, metavar="D", help="a catalog name or a folder")
    add("--predictions", required=True, type=Path, metavar="DIR", help="holds <name>.png per image")
    add("--protocol", default="official", help="a name in docs/scoring.md (default: official)")
    add("--json", action="store_true", help="print JSON instead of a table")
    flags.add_classes(parser)


def main(args: Namespace) -> int:
    from dec.data import get_datasets
    from dec.division import Category
    from dec.evaluation import score_predictions
    from dec.evaluation.protocols import get_protocol
    from dec.evaluation.tables import print_scores

    cfg = flags.config_with_classes(args)
    dataset, *others = get_datasets(args.val, split="val")
    if others:
        raise DecError(f"{args.val} joins several datasets. Score them one at a time.")
    has_classes = args.model or cfg.CLASSES.NAMES or cfg.MODEL.CATEGORY
    category = Category.from_config(cfg) if has_classes else None
    scores = score_predictions(
        dataset, args.predictions, category, get_protocol(args.protocol), cfg.MODEL.SOURCE_CLASSES
    )
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores({"IoU": {dataset.name: scores}})
    return 0
