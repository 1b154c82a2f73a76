"""Score a folder of predictions, or a model, against a dataset's labels."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags
from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--val", required=True, metavar="D", help="labelled images: a folder or a catalog name")
    add(
        "--predictions",
        type=Path,
        metavar="DIR",
        help="a folder with a mask <name>.png for each image (default: predict with --model)",
    )
    add(
        "--protocol",
        default="official",
        help="the scoring protocol, from docs/scoring.md (default: official)",
    )
    add("--json", action="store_true", help="print JSON instead of a table")
    flags.add_classes(parser)
    flags.add_device(parser)


def main(args: Namespace) -> int:
    from dec.data import get_datasets
    from dec.data.survey import survey
    from dec.division import Category
    from dec.evaluation import score_predictions
    from dec.evaluation.protocols import get_protocol
    from dec.evaluation.scoring import warn_of_learnt_images
    from dec.evaluation.tables import print_scores
    from dec.inference import Predictor
    from dec.inference.predictor import is_exported
    from dec.inference.scoring import score_predictor

    if not (args.predictions or args.model):
        raise DecError("Give --predictions, a folder of masks, or --model, to predict them.")
    protocol, (dataset, *others) = get_protocol(args.protocol), get_datasets(args.val, split="val")
    if others:
        raise DecError(f"{args.val} joins several datasets. Score them one at a time.")
    category: Category | None
    if not args.predictions or (args.model and is_exported(args.model)):
        predictor = Predictor.load(args.model, args.device, mixed=False)
        category, source_classes = predictor.category, predictor.source_classes
    else:  # the model may be a fuser, which has classes but predicts no image
        cfg = flags.config_with_classes(args)
        has_classes = args.model or cfg.CLASSES.NAMES or cfg.MODEL.CATEGORY
        category = Category.from_config(cfg) if has_classes else None
        source_classes = cfg.MODEL.SOURCE_CLASSES
    if args.predictions:
        scores = score_predictions(dataset, args.predictions, category, protocol, source_classes)
    else:
        found = survey(dataset, predictor.category.classes).usable()
        found.warn()
        warn_of_learnt_images(args.model, [found])
        scores, _ = score_predictor(predictor, found, protocol, predictor.category)
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores({"IoU": {dataset.name: scores}})
    return 0
