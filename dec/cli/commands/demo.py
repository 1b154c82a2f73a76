"""Run the whole method on generated scenes, or generate the tutorial's data."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags
from dec.errors import DecError


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_output(
        parser, default=Path("output/demo"), help="the run's folder (default: %(default)s)"
    )
    parser.add_argument(
        "--cracks",
        action="store_true",
        help="train nothing, and write the tutorial's images of cracks into --output",
    )
    flags.add_run_options(parser)


def main(args: Namespace) -> int:
    if args.cracks:
        return _write_cracks(args)
    from dec.pipeline.demo import run_demo
    from dec.report import refresh_report

    refresh_report(run_demo(args.output, args.settings, args.overwrite, args.devices), args.devices)
    return 0


def _write_cracks(args: Namespace) -> int:
    from dec.data.cracks import COUNTS, write_cracks
    from dec.utils.console import say

    if args.settings or args.devices or args.overwrite:
        raise DecError("--cracks trains nothing, so it takes only --output.")
    write_cracks(args.output)
    say(
        f"Generated in {args.output}:\n"
        f"  sim     {COUNTS['sim']} renders, with labels\n"
        f"  photos  {COUNTS['photos']} imitations of photographs, without labels\n"
        f"  val     {COUNTS['val']} more of those, with labels to score on\n"
        "  truth   the labels of photos, which stand for your corrections"
    )
    return 0
