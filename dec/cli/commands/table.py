"""Run one of the paper's tables over several seeds, and print it beside the published one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("table", metavar="TABLE", help="II to XI, benchmarks, or a table file of your own")
    flags.add_output(
        parser, default=Path("output/tables"), help="holds the runs (default: %(default)s)"
    )
    add("--seeds", type=int, default=3, metavar="N", help="use seeds 0 to N - 1 (default: 3)")
    add("--row", action="append", metavar="TEXT", help="only rows whose name has this; repeatable")
    add("--format", default="text", choices=["text", "markdown", "csv", "latex"])
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--collect", action="store_true", help="train nothing: print the finished runs' scores")
    mode("--dry-run", action="store_true", help="list the stages and their disk; fetch weights")
    add("--store", type=Path, metavar="DIR", help="holds the stages (default: store in --output)")
    flags.add_run_options(parser)


def main(args: Namespace) -> int:
    from dec.pipeline.experiments import Experiments

    experiments = Experiments(
        args.table, args.output, args.store, args.seeds, args.row or [], args.settings
    )
    if args.dry_run:
        experiments.preview()
        return 0
    if not args.collect:
        experiments.run(args.overwrite, args.devices)
    print(experiments.summary().render(args.format), end="")
    return 0
