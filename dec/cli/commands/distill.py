"""Train one network on a trained model's labels for the target, mixed with the source."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags
from dec.cli.commands import run


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help=f"the teacher: {flags.MODEL}")
    run.add_arguments(parser)


def main(args: Namespace) -> int:
    args.settings = ["DEC.TEACHER", args.model, *args.settings]
    return run.main(args)
