"""Turn a DAFormer, HRDA or MIC checkpoint into a model file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT", help="the .pth file")
    parser.add_argument(
        "--output", required=True, type=Path, metavar="FILE", help="the model file to write"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE", help="settings to change")


def main(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.modeling import save_model
    from dec.modeling.published import import_checkpoint
    from dec.utils.console import say

    model = import_checkpoint(args.checkpoint, parse_overrides(args.settings))
    if args.output.exists() and (not args.overwrite or args.output.samefile(args.checkpoint)):
        raise DecError(f"{args.output} exists. Choose another file, or give --overwrite.")
    save_model(model, args.output)
    parts = (type(part).__name__ for part in (model, model.backbone, model.head))
    say("Wrote {}: {}, a {} under a {}.".format(args.output, *parts))
    return 0
