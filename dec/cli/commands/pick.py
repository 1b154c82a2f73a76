"""Choose the images whose labels would teach a model most, and pre-annotate them."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL", help=flags.MODEL)
    add(
        "inputs",
        nargs="+",
        metavar="D",
        help="the images, videos, folders or datasets to pick from",
    )
    add(
        "--count",
        type=flags.count,
        default=5,
        metavar="N",
        help="how many images to pick (default: 5)",
    )
    flags.add_output(parser, required=True, help="a new folder for the images and their masks")
    add(
        "--exclude",
        action="append",
        default=[],
        metavar="D",
        help="images to treat as already corrected, such as an earlier pick; repeatable",
    )
    add(
        "--candidates",
        type=flags.count,
        metavar="N",
        help="how many images to consider, evenly spread (default: 200, or 4 times --count if that "
        "is more)",
    )
    flags.add_device(parser)


def main(args: Namespace) -> int:
    from dec.inference.picking import pick
    from dec.utils.memory import keep_freed_memory

    keep_freed_memory()
    options = {name: getattr(args, name) for name in ("exclude", "candidates", "device")}
    pick(args.model, args.inputs, args.count, args.output, **options)
    return 0
