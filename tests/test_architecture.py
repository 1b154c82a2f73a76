import ast
import shutil
import subprocess
import sys

import pytest

from helpers import ROOT


@pytest.mark.parametrize("line", ["", "import dec.cli", "from dec.projects import dha"])
def test_imports_run_one_way_and_name_no_project(tmp_path, line):
    shutil.copytree(ROOT / "dec", tmp_path / "dec", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(ROOT / "projects", tmp_path / "dec/projects")
    with (tmp_path / "dec/data/pool.py").open("a") as file:
        file.write(line)
    code = "from importlinter.cli import lint_imports_command; lint_imports_command()"
    command = [sys.executable, "-c", code, "--no-cache", "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == bool(line), done.stdout
    assert ("dec.data.pool ->" in done.stdout) == bool(line)


def test_projects_use_public_names_alone():
    trees = [ast.parse(path.read_bytes()) for path in (ROOT / "projects").rglob("*.py")]
    nodes = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ImportFrom))
    names = [alias.name for node in nodes for alias in node.names]
    assert names
    assert not [name for name in names if name.startswith("_")]
