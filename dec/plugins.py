"""Projects: installed packages that add settings, models, methods, stages and recipes."""

from collections.abc import Iterable
from importlib.metadata import entry_points
from types import ModuleType

from dec.errors import DecError, suggest

# By name. Each module has `add_config(cfg)` and `LIMITS`, and registers the rest on import.
loaded_projects: dict[str, ModuleType] = {}


def load_projects(names: Iterable[str], origin: str = "the config") -> None:
    """Import projects by their names in the `dec.projects` entry-point group, never by a path."""
    for name in names:
        if name not in loaded_projects:
            installed = entry_points(group="dec.projects")
            if name not in installed.names:
                hint = suggest(name, installed.names)
                raise DecError(f"{origin}: the project '{name}' is not installed.{hint}")
            loaded_projects[name] = installed[name].load()
