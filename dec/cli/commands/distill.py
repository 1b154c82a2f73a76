"""Make a faster model, by training it to give the masks of a slower one."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags
from dec.cli.commands import run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        help=f"the model to learn from: {flags.MODEL}. The datasets default to its own.",
    )
    run.add_arguments(parser)


def main(args: Namespace) -> int:
    args.settings = ["DEC.TEACHER", args.model, *args.settings]
    return run.main(args)
