"""Run the whole method on generated scenes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    flags.add_output(
        parser, default=Path("output/demo"), help="the run's folder (default: %(default)s)"
    )
    flags.add_run_options(parser)


def main(args: Namespace) -> int:
    from dec.pipeline.demo import run_demo
    from dec.report import refresh_report

    refresh_report(run_demo(args.output, args.settings, args.overwrite, args.devices), args.devices)
    return 0
