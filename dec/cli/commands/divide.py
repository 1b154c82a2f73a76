"""Write a source's labels for each category, to train category models in another framework."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags
from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", metavar="D", help="a labelled folder or a catalog name")
    flags.add_output(
        parser, required=True, help="the folder to write to, with a subfolder for each category"
    )
    flags.add_classes(parser, "the classes and the division (default: the paper's)")


def main(args: Namespace) -> int:
    from dec.data import get_datasets
    from dec.division import Division
    from dec.inference.exchange import divide_labels, division_in

    cfg = flags.config_with_classes(args)
    if not (args.model or args.config_file):
        cfg.DEC.DIVISION = "B+V+H+T"
    division = division_in(args.model) if args.model else Division.from_config(cfg)
    if division is None:
        raise DecError(f"{args.model or args.config_file} has no division into categories.")
    divide_labels(get_datasets(args.dataset), division, args.output)
    return 0
