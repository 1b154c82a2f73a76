"""The arguments that several commands share."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

DATASET = "a folder, a zip file, or a catalog name such as gta5 or cityscapes_val"
MODEL = "a model file, or a run's folder"
_KEY = re.compile(r"[A-Z_]+(\.[A-Z_]+)+|SEED|HOOKS")


def add_plugin_flag(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--plugin",
        action="append",
        default=[],
        metavar="FILE",
        help="a Python file that registers your own datasets or parts; repeatable",
    )


def load_plugins(args: Namespace) -> None:
    for file in args.plugin:
        from dec.api import load_plugin

        load_plugin(file)


def add_output(parser: ArgumentParser, metavar: str = "DIR", **options: Any) -> None:
    parser.add_argument("--output", type=path, metavar=metavar, **options)


def add_outputs(parser: ArgumentParser, others: str) -> None:
    add_output(parser, required=True, help="the folder to write to")
    parser.add_argument(
        "--write",
        type=comma_list,
        action="extend",
        metavar="KINDS",
        help=f"the outputs to write, separated by commas: indices (the default), {others}",
    )


def output_kinds(args: Namespace) -> list[str]:
    return list(dict.fromkeys(args.write or ["indices"]))


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="auto", help="the device: auto (default), cpu, cuda, cuda:N or mps"
    )


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--devices",
        type=comma_list,
        default=[],
        metavar="LIST",
        help="run independent stages side by side on these devices, as in cuda:0,cuda:1 or cpu,cpu",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace work that is out of date")
    parser.add_argument("settings", nargs="*", metavar="KEY VALUE", help="settings to change")


def add_classes(parser: ArgumentParser, what: str = "the classes") -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--config-file", metavar="RECIPE", help=f"a recipe that gives {what}")
    group.add_argument("--model", help="a model file to use in place of that recipe")


def config_with_classes(args: Namespace) -> Any:
    if args.model:
        from dec.modeling.model_file import read_model_config

        return read_model_config(args.model)
    from dec.config import load_config

    return load_config(args.config_file)


def split_settings(words: list[str]) -> tuple[list[str], list[str]]:
    """The inputs, and the KEY VALUE pairs after them."""
    is_key = [bool(_KEY.fullmatch(x)) and not os.path.exists(x) for x in words]
    inputs = words[: [*is_key, True].index(True)] or words
    return inputs, words[len(inputs) :]


def path(text: str) -> Path:
    return Path(os.path.expanduser(text))


def comma_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)
