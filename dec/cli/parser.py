"""The arguments of the `dec` command."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from pathlib import Path
from typing import Any

from dec import __version__

_DATASET = (
    "a catalog name such as gta5 or cityscapes_val, a folder, a zip file, or for a target a video"
)
_MODEL = "a model file, or a run's folder"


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
    training = (_demo, _run, _distill, _table, _report)
    for add in (*training, _predict, _score, _check, _divide, _fuse, _export, _import, _submit):
        summary = add.__doc__
        command = commands.add_parser(add.__name__.lstrip("_"), help=summary, description=summary)
        add(command)
        add_plugin_flag(command)
    return parser


def add_plugin_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file that registers your own datasets or parts; repeatable",
    )


def _demo(parser: ArgumentParser) -> None:
    """Run the whole method on generated scenes."""
    _output(parser, default=Path("output/demo"), help="the run's folder (default: %(default)s)")
    _run_options(parser)


def _run(parser: ArgumentParser, recipe: str = "RECIPE") -> None:
    """Train a model. The same command again finishes what is missing."""
    add = parser.add_argument
    default = " (default: one that is chosen from the data)" * (recipe == "RECIPE")
    add(
        "--config-file",
        required=not default,
        metavar=recipe,
        help=f"a path, or a shipped config's name{default}",
    )
    add("--minutes", type=float, metavar="N", help="the time to take (without a recipe, 15)")
    add("--source", action="append", metavar="D", help=f"labelled data: {_DATASET}; repeatable")
    add("--target", action="append", metavar="D", help="unlabelled images to adapt to; repeatable")
    add("--val", action="append", metavar="D", help="labelled images to score on; repeatable")
    _output(parser, help="the run's folder (default: the recipe's OUTPUT_DIR)")
    add("--baselines", action="store_true", help="also train source-only and undivided models")
    add("--dry-run", action="store_true", help="check all, fetch weights and list the stages")
    add("--stage", metavar="NAME", help="run this stage alone")
    add("--store", type=Path, metavar="DIR", help="a folder in which runs share equal stages")
    _run_options(parser)


def _distill(parser: ArgumentParser) -> None:
    """Train one network on a trained model's labels for the target, mixed with the source."""
    parser.add_argument("model", metavar="MODEL", help=f"the teacher: {_MODEL}")
    _run(parser, recipe="STUDENT")


def _report(parser: ArgumentParser) -> None:
    """Draw a run's scores, curves, times and sample images on one HTML page."""
    add = parser.add_argument
    add("run", type=_path, metavar="RUN", help="a run's folder")
    _output(parser, metavar="FILE", help="the page (default: report.html in RUN)")
    _device(parser)


def _predict(parser: ArgumentParser) -> None:
    """Write masks, overlays or pre-annotations for images and videos."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    add(
        "inputs",
        nargs="+",
        metavar="INPUT",
        help="images, videos, folders or datasets; then any KEY VALUE pairs of INPUT.TEST",
    )
    _outputs(parser, "label-ids, colors, overlays, categories, confidence, coco, cvat, ranking")
    add("--every", type=_count, default=1, metavar="N", help="of a video, use every N-th frame")
    _device(parser)
    add(
        "--mixed",
        action=BooleanOptionalAction,
        help="predict in bfloat16 where the device has it (default: on a GPU)",
    )


def _divide(parser: ArgumentParser) -> None:
    """Write a source's labels for each category, to train category models in another framework."""
    parser.add_argument("dataset", metavar="D", help="a catalog name or a labelled folder")
    _output(parser, required=True, help="gets a folder of labels for each category")
    _classes(parser, "the classes and the division (default: the paper's)")


def _fuse(parser: ArgumentParser) -> None:
    """Fuse category masks from any framework with a trained fuser."""
    add = parser.add_argument
    add("model", metavar="FUSER", help="a fuser's or a DEC model's file or folder")
    add(
        "masks",
        nargs="+",
        type=_path,
        metavar="MASKS",
        help="a folder for each category, or one that holds those",
    )
    _outputs(parser, "label-ids, colors, confidence, ranking")
    _device(parser)


def _export(parser: ArgumentParser) -> None:
    """Write the whole predictor as one ONNX model, and check it against PyTorch."""
    add = parser.add_argument
    add("model", metavar="MODEL", help=_MODEL)
    _output(parser, required=True, metavar="FILE", help="the ONNX model")
    add(
        "--size",
        type=_size,
        metavar="WxH",
        help="of its input (default: the sample's, or 1024x512)",
    )
    add("--sample", action="append", metavar="INPUT", help="images to check on; repeatable")
    add("settings", nargs="*", metavar="KEY VALUE", help="settings of INPUT.TEST to change")


def _submit(parser: ArgumentParser) -> None:
    """Write and validate the archive for a benchmark's test server."""
    add = parser.add_argument
    add("server", choices=["cityscapes", "bdd100k", "acdc"])
    add("--model", help="predict the test images with this; with --predictions, take its classes")
    add("--predictions", type=_path, metavar="DIR", help="pack these masks from `dec predict`")
    mode = parser.add_mutually_exclusive_group(required=True).add_argument
    mode("--output", type=_path, metavar="FILE", help="the archive to write")
    mode("--check", type=_path, metavar="FILE", help="an archive to validate instead")
    add("--partial", action="store_true", help="accept a download that lacks some test images")
    _device(parser)
    parser.set_defaults(config_file=None)


def _score(parser: ArgumentParser) -> None:
    """Score a folder of predictions against a dataset's labels."""
    add = parser.add_argument
    add("--val", required=True, metavar="D", help="a catalog name or a folder")
    add("--predictions", required=True, type=Path, metavar="DIR", help="holds <name>.png per image")
    add("--protocol", default="official", help="a name in docs/scoring.md (default: official)")
    add("--json", action="store_true", help="print JSON instead of a table")
    _classes(parser)


def _check(parser: ArgumentParser) -> None:
    """Report a dataset's layout, classes, sizes and problems, and draw overlays."""
    parser.add_argument("datasets", nargs="+", metavar="D", help=_DATASET)
    _output(parser, default=Path("output/check"), help="where sheets go (default: %(default)s)")
    parser.add_argument("--json", action="store_true", help="print JSON instead of a report")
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


def _output(parser: ArgumentParser, metavar: str = "DIR", **options: Any) -> None:
    parser.add_argument("--output", type=_path, metavar=metavar, **options)


def _outputs(parser: ArgumentParser, others: str) -> None:
    _output(parser, required=True, help="where the outputs go")
    parser.add_argument(
        "--write",
        type=_list,
        action="extend",
        metavar="KINDS",
        help=f"with commas between them: indices (the default), {others}",
    )


def _device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="auto", help="auto (default), cpu, cuda or cuda:N")


def _run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--devices",
        type=_list,
        default=[],
        metavar="LIST",
        help="run independent stages side by side, as in cuda:0,cuda:1 or cpu,cpu",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace work that is out of date")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE", help="settings to change")


def _classes(parser: ArgumentParser, what: str = "the classes") -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--config-file", metavar="RECIPE", help=f"a recipe that gives {what}")
    group.add_argument("--model", help="a model file that does so instead")


def _path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def _list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _size(text: str) -> tuple[int, int]:
    """(height, width)."""
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise ArgumentTypeError(f"'{text}' is not a width and a height, such as 1024x512")
    return _count(match[2]), _count(match[1])
