"""The arguments of the `dec` command."""

from argparse import ArgumentParser, BooleanOptionalAction
from pathlib import Path
from typing import Any

from dec import __version__

_DATASET = "a catalog name such as gta5 or cityscapes_val, a folder, or for a target a video"


class _CommandParser(ArgumentParser):
    """Takes positional arguments before, between and after the flags."""

    _is_parsing = False

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        if self._is_parsing:  # before Python 3.13, the intermixed parse calls this again
            return super().parse_known_args(args, namespace)
        self._is_parsing = True
        return self.parse_known_intermixed_args(args, namespace)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser(
        prog="dec", description="Train a segmenter from synthetic labels and unlabelled images."
    )
    parser.add_argument("--version", action="version", version=f"dec {__version__}")
    commands = parser.add_subparsers(
        dest="command", metavar="COMMAND", required=True, parser_class=_CommandParser
    )
    for add in (_demo, _run, _predict, _score, _check, _import, _table):
        summary = add.__doc__
        add(commands.add_parser(add.__name__.lstrip("_"), help=summary, description=summary))
    return parser


def _demo(parser: ArgumentParser) -> None:
    """Run the whole method on generated scenes."""
    _output(parser, default=Path("output/demo"), help="the run's folder (default: %(default)s)")
    _run_options(parser)


def _run(parser: ArgumentParser) -> None:
    """Train a recipe. The same command again finishes what is missing."""
    add = parser.add_argument
    add("--config-file", required=True, metavar="RECIPE", help="a path, or a shipped config's name")
    add("--source", action="append", metavar="D", help=f"labelled data: {_DATASET}; repeatable")
    add("--target", action="append", metavar="D", help="unlabelled images to adapt to; repeatable")
    add("--val", action="append", metavar="D", help="labelled images to score on; repeatable")
    _output(parser, help="the run's folder (default: the recipe's OUTPUT_DIR)")
    add("--baselines", action="store_true", help="also train source-only and undivided models")
    add("--dry-run", action="store_true", help="check all, fetch weights and list the stages")
    add("--stage", metavar="NAME", help="run this stage alone")
    add("--store", type=Path, metavar="DIR", help="a folder in which runs share equal stages")
    _run_options(parser)


def _predict(parser: ArgumentParser) -> None:
    """Write each picture's class indices to DIR/<name>.png."""
    parser.add_argument("model", metavar="MODEL", help="a model file, or a run's folder")
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help="pictures, folders or datasets")
    _output(parser, required=True, help="where the masks go")
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")
    parser.add_argument(
        "--mixed",
        action=BooleanOptionalAction,
        help="predict in bfloat16 where the device has it (default: on a GPU)",
    )


def _score(parser: ArgumentParser) -> None:
    """Score a folder of predictions against a dataset's labels."""
    add = parser.add_argument
    add("--val", required=True, metavar="D", help="a catalog name or a folder")
    add("--predictions", required=True, type=Path, metavar="DIR", help="holds <name>.png per image")
    add("--protocol", default="official", help="official (default), synthia or synthia-void")
    add("--json", action="store_true", help="print JSON instead of a table")
    _classes(parser)


def _check(parser: ArgumentParser) -> None:
    """Report a dataset's counts, sizes, class shares and problems, and draw overlays."""
    parser.add_argument("datasets", nargs="+", metavar="D", help=_DATASET)
    _output(parser, default=Path("output/check"), help="where sheets go (default: %(default)s)")
    _classes(parser)


def _import(parser: ArgumentParser) -> None:
    """Turn a DAFormer, HRDA or MIC checkpoint into a model file."""
    parser.add_argument("checkpoint", type=Path, metavar="CHECKPOINT", help="the .pth file")
    parser.add_argument("--output", required=True, type=Path, metavar="FILE", help="the model file")
    parser.add_argument("--overwrite", action="store_true", help="replace FILE if it exists")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE", help="settings to change")


def _table(parser: ArgumentParser) -> None:
    """Run one of the paper's tables over several seeds, and print it beside the published one."""
    add = parser.add_argument
    add("table", metavar="TABLE", help="II to XI, benchmarks, or a table file of your own")
    _output(parser, default=Path("output/tables"), help="holds the runs (default: %(default)s)")
    add("--seeds", type=int, default=3, metavar="N", help="use seeds 0 to N - 1 (default: 3)")
    add("--row", action="append", metavar="TEXT", help="only rows whose name has this; repeatable")
    add("--format", default="text", choices=["text", "markdown", "csv", "latex"])
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--collect", action="store_true", help="train nothing: print the finished runs' scores")
    mode("--dry-run", action="store_true", help="list the stages and their disk; fetch weights")
    add("--store", type=Path, metavar="DIR", help="holds the stages (default: store in --output)")
    _run_options(parser)


def _output(parser: ArgumentParser, **options: Any) -> None:
    parser.add_argument("--output", type=Path, metavar="DIR", **options)


def _run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--devices",
        type=lambda text: [name.strip() for name in text.split(",")],
        default=[],
        metavar="LIST",
        help="run independent stages side by side, as in cuda:0,cuda:1 or cpu,cpu",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace work that is out of date")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE", help="settings to change")


def _classes(parser: ArgumentParser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--config-file", metavar="RECIPE", help="take the classes from this recipe")
    group.add_argument("--model", help="take the classes from this model file")
