"""The arguments of the `dec` command."""

from argparse import ArgumentParser
from importlib import import_module
from typing import Any

from dec import __version__
from dec.cli.commands import COMMANDS
from dec.cli.flags import add_plugin_flag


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
    for name in COMMANDS:
        module = import_module(f"dec.cli.commands.{name}")
        summary = module.__doc__
        command = commands.add_parser(name.rstrip("_"), help=summary, description=summary)
        command.set_defaults(main=module.main)
        module.add_arguments(command)
        add_plugin_flag(command)
    return parser
