"""Code that adds parts and settings: installed projects, and a user's own files."""

import ast
import importlib.util
import sys
import traceback
from collections.abc import Iterable
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from dec.errors import DecError, suggest
from dec.utils.hashing import digest

# Projects by their names, and files by their absolute paths. Each registers its parts on import.
loaded_modules: dict[str, ModuleType] = {}
code_digests: dict[str, str] = {}  # of the files, by module name. Comments and layout do not count


def load_projects(names: Iterable[str], origin: str = "the config") -> None:
    """Import projects by their names in the `dec.projects` entry-point group, never by a path."""
    for name in names:
        if name not in loaded_modules:
            installed = entry_points(group="dec.projects")
            if name not in installed.names:
                hint = suggest(name, installed.names)
                raise DecError(f"{origin}: the project '{name}' is not installed.{hint}")
            loaded_modules[name] = installed[name].load()


def load_plugin(file: str | Path) -> None:
    """Import a Python file that registers datasets or parts. It may import the files beside it."""
    path = Path(file).expanduser().resolve()
    if str(path) in loaded_modules:
        return
    # Under its own name if that is free, so that importing it again registers nothing twice.
    name, taken = path.stem, sys.modules.get(path.stem)
    if taken and getattr(taken, "__file__", None) != str(path):
        name, taken = f"{name}_plugin", None
    spec = importlib.util.spec_from_file_location(name, path)
    if not (path.is_file() and spec and spec.loader):
        raise DecError(f"There is no Python file {file}.")
    module = sys.modules[name] = taken or importlib.util.module_from_spec(spec)
    sys.path.append(str(path.parent))
    try:
        code_digests[name] = digest(ast.unparse(ast.parse(path.read_bytes(), str(path))))
        if not taken:
            spec.loader.exec_module(module)
    except Exception as error:
        del sys.modules[name]
        lines = [
            x.lineno for x in traceback.extract_tb(error.__traceback__) if x.filename == str(path)
        ]
        where = f"{file}, line {lines[-1]}" if lines else file
        raise DecError(f"{where}: {type(error).__name__}: {error}") from error
    loaded_modules[str(path)] = module


def load_again(names: Iterable[str]) -> None:
    """In a new process, load what `loaded_modules` named in its parent."""
    for name in names:
        load_plugin(name) if Path(name).is_absolute() else load_projects([name])
