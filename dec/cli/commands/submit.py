"""Write and validate the archive for a benchmark's test server."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags
from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "server",
        choices=["cityscapes", "bdd100k", "acdc"],
        help="the benchmark whose server it is for",
    )
    add(
        "--model",
        help="the model to predict with; with --predictions, it only gives the classes",
    )
    add(
        "--predictions",
        type=flags.path,
        metavar="DIR",
        help="a folder of masks from `dec predict` to pack",
    )
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("--output", type=flags.path, metavar="FILE", help="the archive to write")
    mode(
        "--check",
        type=flags.path,
        metavar="FILE",
        help="validate this archive instead of writing one",
    )
    add("--partial", action="store_true", help="accept a download that lacks some test images")
    flags.add_device(parser)
    parser.set_defaults(config_file=None)


def main(args: Namespace) -> int:
    from dec.division import Category
    from dec.inference import Predictor
    from dec.inference.submission import Submission

    if bool(args.check) == bool(args.model or args.predictions):
        raise DecError("--output needs --model or --predictions, and --check takes neither.")
    submission = Submission(args.server, args.partial)
    if args.check:
        submission.validate(args.check)
    elif args.predictions:
        classes = Category.from_config(flags.config_with_classes(args)).labels
        submission.from_predictions(args.predictions, classes, args.output)
    else:
        submission.from_model(Predictor.load(args.model, args.device, mixed=False), args.output)
    return 0
