"""Write a run's scores, curves, times and sample images as one HTML page."""

from argparse import ArgumentParser, Namespace

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", type=flags.path, metavar="RUN", help="a run's folder")
    flags.add_output(parser, metavar="FILE", help="the page to write (default: report.html in RUN)")
    flags.add_device(parser)


def main(args: Namespace) -> int:
    from dec.report import write_report

    write_report(args.run, args.output, args.device)
    return 0
