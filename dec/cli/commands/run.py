"""Train a model. Repeat the command to resume an interrupted run."""

import inspect
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--config-file",
        metavar="RECIPE",
        help="a recipe's path, or the name of one that comes with DEC (default: settings chosen "
        "from the data)",
    )
    add(
        "--minutes",
        type=float,
        metavar="N",
        help="fit the run into this many minutes (default: 15, or no limit with a recipe)",
    )
    add(
        "--source",
        action="append",
        metavar="D",
        help=f"labelled images to train on: {flags.DATASET}; repeatable",
    )
    add(
        "--target",
        action="append",
        metavar="D",
        help="unlabelled images or a video to adapt to; repeatable",
    )
    add("--val", action="append", metavar="D", help="labelled images to score on; repeatable")
    add(
        "--labelled",
        action="append",
        metavar="D",
        help="labelled images of the target to train on, in any form that `dec correct` takes; "
        "repeatable",
    )
    flags.add_output(parser, help="the run's folder (default: the recipe's OUTPUT_DIR)")
    add(
        "--baselines",
        action="store_true",
        help="also train source-only and undivided models, for comparison",
    )
    add(
        "--seeds",
        type=flags.count,
        default=1,
        metavar="N",
        help="train with N seeds, and give each score's mean and spread",
    )
    add(
        "--dry-run",
        action="store_true",
        help="check the data and settings, fetch weights and list the stages, without training",
    )
    add("--stage", metavar="NAME", help="run only this stage")
    add(
        "--store",
        type=Path,
        metavar="DIR",
        help="a folder through which runs share identical stages",
    )
    flags.add_run_options(parser)


def main(args: Namespace) -> int:
    from dec.api import run

    run(**{name: getattr(args, name) for name in inspect.signature(run).parameters})
    return 0
