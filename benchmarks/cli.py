"""The body of tools/benchmark.py."""

import json
from argparse import ArgumentParser
from collections.abc import Sequence

from dec.cli.guard import guarded


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(description="Measure each row beside its baseline. Higher is better.")
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run (default: all)")
    parser.add_argument("--json", action="store_true", help="print each row's ratio as JSON")
    parser.add_argument("--quick", action="store_true", help="tiny inputs: a check, not a result")
    args = parser.parse_args(argv)

    def run() -> int:
        from benchmarks import measure
        from dec.utils.console import say

        ratios = {}
        for name, found in measure(args.rows, args.quick):
            ratios[name] = found.ratio
            (say if args.json else print)(f"{name}: {found}")
        if args.json:
            print(json.dumps(ratios, indent=2))
        return 0

    return guarded(run)
