"""Join the masks of category models from any framework, with a trained fuser."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "model",
        metavar="FUSER",
        help="the file or folder of a fuser, or of a DEC model that has one",
    )
    add(
        "masks",
        nargs="+",
        type=flags.path,
        metavar="MASKS",
        help="a folder of masks for each category, or one folder that holds those",
    )
    flags.add_outputs(parser, "label-ids, colors, confidence, ranking")
    flags.add_device(parser)


def main(args: Namespace) -> int:
    from dec.inference.exchange import fuse_folders
    from dec.utils.memory import keep_freed_memory

    keep_freed_memory()
    return int(
        fuse_folders(args.model, args.masks, args.output, flags.output_kinds(args), args.device) > 0
    )
