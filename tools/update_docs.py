#!/usr/bin/env python
"""Write the generated pages of docs/: the commands, the settings and the tutorial's notebook."""

import json
import re
import sys
from argparse import Action, ArgumentParser, _HelpAction, _SubParsersAction
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import jupytext

from dec.cli.parser import build_parser
from dec.config.conditions import ON_IMAGES, SEGMENTS, TRAINS
from dec.config.declaration import DECLARED, ROLES, Setting
from dec.config.plugins import load_projects

ROOT = Path(__file__).resolve().parent.parent
COMMAND = "python tools/update_docs.py"
_NOTICE = f"<!-- Do not edit this page. `{COMMAND}` writes it from the code. -->"
_USUAL_NEEDS = {condition.needs for condition in (TRAINS, SEGMENTS, ON_IMAGES)}
_BY_MACHINE = {"MODEL.DEVICE": "`cuda` if the machine has a GPU, or else `cpu`"}

_COMMANDS_INTRODUCTION = """\
`dec COMMAND --help` prints the same facts. `D` stands for a [dataset](own-data.md), and
`KEY VALUE` for a [setting](settings.md) and its value. A command exits with 0 when it succeeds,
with 1 after an [error](errors.md), and with 2 if its arguments are wrong."""

_SETTINGS_INTRODUCTION = """\
Change a setting in a [recipe](recipes.md), or as a `KEY VALUE` pair on the command line:

    dec run --source sim --output run SOLVER.MAX_ITER 500 INPUT.CROP.SIZE "[224, 224]"

The defaults below hold where nothing else sets a value. A recipe changes many of them, and so does
the run without a recipe. A run's `config.yaml` has the values that it used. Sizes are height
and width, unless a row says otherwise.

A run refuses a setting that none of its stages would read. The last column says what else must be
set for it to be read. A project's settings exist only in a recipe that lists it in `PROJECTS`."""


def commands_page() -> str:
    [commands] = (x for x in build_parser()._actions if isinstance(x, _SubParsersAction))
    rows = [
        (f"[`dec {name}`](#dec-{name})", _prose(parser.description))
        for name, parser in commands.choices.items()
    ]
    parts = ["# Commands", _NOTICE, _COMMANDS_INTRODUCTION, _table(("command", "purpose"), rows)]
    for name, parser in commands.choices.items():
        actions = [x for x in parser._actions if not isinstance(x, _HelpAction)]
        actions.sort(key=lambda action: bool(action.option_strings))
        rows = [(f"`{_spelling(x)}`", _prose((x.help or "") % vars(x))) for x in actions]
        parts += [f"## dec {name}", _prose(parser.description), f"    {_usage(name, actions)}"]
        parts.append(_table(("argument", "meaning"), rows))
        for group in parser._mutually_exclusive_groups:
            flags = " and ".join(f"`{x.option_strings[0]}`" for x in group._group_actions)
            parts.append(f"{flags} exclude each other.")
    return "\n\n".join(parts) + "\n"


def _usage(command: str, actions: list[Action]) -> str:
    """Not argparse's own, which changes with Python's version and the terminal's width."""
    needed = [_spelling(x) for x in actions if x.required and x.nargs not in ("*", "?")]
    optional = [
        f"[{_spelling(x)}]" for x in actions if not x.option_strings and x.nargs in ("*", "?")
    ]
    return " ".join(["dec", command, *needed, "[options]", *optional])


def _spelling(action: Action) -> str:
    value = "|".join(map(str, action.choices or ())) or action.metavar or action.dest.upper()
    words = [", ".join(action.option_strings), str(value) * (action.nargs != 0)]
    return " ".join(filter(None, [*words, "..." * (action.nargs in ("*", "+"))]))


def settings_page() -> str:
    owners = dict.fromkeys(DECLARED, "")
    for project in sorted(path.parent.name for path in ROOT.glob("projects/*/__init__.py")):
        load_projects([project])
        owners = dict.fromkeys(DECLARED, project) | owners

    def heading(key: str) -> tuple[str, str]:
        return owners[key], "" if owners[key] else key.partition(".")[0] * ("." in key)

    parts = ["# Settings", _NOTICE, _SETTINGS_INTRODUCTION]
    for (project, section), keys in groupby(sorted(DECLARED, key=heading), heading):
        parts.append(f"## Project {project}" if project else f"## {section or 'General'}")
        rows = [_setting_row(key, DECLARED[key]) for key in sorted(keys)]
        parts.append(_table(("setting", "default", "meaning", "needs"), rows))
    parts += [
        "## A recipe's other networks",
        "Some recipes train further networks. Each has its own copy of these sections, as in\n"
        "`DEC.ENSEMBLE.SOLVER.MAX_ITER`.",
        _table(("prefix", "sections"), [(f"`{x}`", ", ".join(ROLES[x])) for x in sorted(ROLES)]),
    ]
    return "\n\n".join(parts) + "\n"


def _setting_row(key: str, setting: Setting) -> tuple[str, ...]:
    value = round(setting.default, 8) if isinstance(setting.default, float) else setting.default
    limit = f" Allowed: {setting.limit[0]}." if setting.limit else ""
    later = " It can be changed on a trained model." * setting.predicts
    needs = setting.read.needs or setting.recipe.needs
    return (
        f"`{key}`",
        _BY_MACHINE.get(key) or f"`{json.dumps(value)}`",
        _prose(setting.help + limit + later),
        _prose(needs) * (needs not in _USUAL_NEEDS),
    )


def notebook() -> str:
    """Each `bash` block of the tutorial becomes a cell, and the rest stays text."""
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    cells = jupytext.reads((ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), "md")
    cells.metadata = {"kernelspec": kernel}
    for number, cell in enumerate(cells.cells):
        cell.id = str(number)  # or else it is random
        if cell.cell_type == "code":  # so that Python's kernel, which every Jupyter has, runs it
            cell.source = f"%%bash\n{cell.source}"
    return jupytext.writes(cells, "ipynb") + "\n"


def _prose(text: str | None) -> str:
    """Help text as Markdown: outside its `code`, nothing in it is markup."""
    return re.sub(r"(`[^`]*`)|([<*])", lambda x: x[1] or f"&#{ord(x[2])};", text or "")


def _table(header: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    lines = [header, ("---",) * len(header), *rows]
    return "\n".join("| " + " | ".join(x.replace("|", "\\|") for x in row) + " |" for row in lines)


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="write nothing, and fail if stale")
    only_check, status = parser.parse_args().check, 0
    pages = {"commands.md": commands_page, "settings.md": settings_page, "tutorial.ipynb": notebook}
    for name, generate in pages.items():
        path, text = ROOT / "docs" / name, generate()
        if not only_check:
            path.write_text(text, encoding="utf-8")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            print(f"docs/{name} is out of date. Refresh it with: {COMMAND}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
