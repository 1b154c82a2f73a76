"""Run one of the paper's tables over several seeds, and print it beside the published one."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dec.cli import flags


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "table",
        metavar="TABLE",
        help="a table of the paper (II to XI), `benchmarks`, or a table file of your own",
    )
    flags.add_output(
        parser, default=Path("output/tables"), help="the folder for the runs (default: %(default)s)"
    )
    add("--seeds", type=int, default=3, metavar="N", help="use seeds 0 to N - 1 (default: 3)")
    add(
        "--row",
        action="append",
        metavar="TEXT",
        help="use only the rows whose name contains TEXT; repeatable",
    )
    add(
        "--format",
        default="text",
        choices=["text", "markdown", "csv", "latex"],
        help="how to print the table (default: text)",
    )
    mode = parser.add_mutually_exclusive_group().add_argument
    mode(
        "--collect", action="store_true", help="print the scores of finished runs, without training"
    )
    mode(
        "--dry-run",
        action="store_true",
        help="list the stages and the disk space they need, and fetch weights, without training",
    )
    add(
        "--store",
        type=Path,
        metavar="DIR",
        help="the folder for the stages that the runs share (default: store/ in --output)",
    )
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
