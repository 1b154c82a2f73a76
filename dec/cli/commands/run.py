"""Train a model. The same command again finishes what is missing."""

import inspect
from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser, recipe: str = "RECIPE") -> None:
    add = parser.add_argument
    default = " (default: one that is chosen from the data)" * (recipe == "RECIPE")
    add(
        "--config-file",
        required=not default,
        metavar=recipe,
        help=f"a path, or a shipped config's name{default}",
    )
    add("--minutes", type=float, metavar="N", help="the time to take (without a recipe, 15)")
    add(
        "--source", action="append", metavar="D", help=f"labelled data: {flags.DATASET}; repeatable"
    )
    add("--target", action="append", metavar="D", help="unlabelled images to adapt to; repeatable")
    add("--val", action="append", metavar="D", help="labelled images to score on; repeatable")
    add(
        "--labelled",
        action="append",
        metavar="D",
        help="labelled images of the target to train on, as `dec correct` takes them; repeatable",
    )
    flags.add_output(parser, help="the run's folder (default: the recipe's OUTPUT_DIR)")
    add("--baselines", action="store_true", help="also train source-only and undivided models")
    add(
        "--seeds",
        type=flags.count,
        default=1,
        metavar="N",
        help="give each row a mean and a spread",
    )
    add("--dry-run", action="store_true", help="check all, fetch weights and list the stages")
    add("--stage", metavar="NAME", help="run this stage alone")
    add("--store", type=Path, metavar="DIR", help="a folder in which runs share equal stages")
    flags.add_run_options(parser)


def main(args: Namespace) -> int:
    from dec.api import run

    run(**{name: getattr(args, name) for name in inspect.signature(run).parameters})
    return 0
