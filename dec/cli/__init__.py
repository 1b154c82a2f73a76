"""The `dec` command. It imports torch only once the arguments are parsed."""

from collections.abc import Sequence

from dec.cli.flags import load_plugins
from dec.cli.guard import guarded
from dec.cli.parser import build_parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)

    def run() -> int:
        load_plugins(args)
        return args.main(args)

    return guarded(run, resumes=args.command in ("demo", "run", "correct", "distill", "table"))
