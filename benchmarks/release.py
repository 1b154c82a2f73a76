"""Release 0.2.0 from the checkout's history, as a baseline."""

import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import Measurement

RELEASE = "2f71ea1"
ROOT = Path(__file__).parent.parent
NO_HISTORY = Measurement(None, f"needs a git checkout with the commit {RELEASE}")


def unpack_release(folder: Path) -> Path | None:
    """Its root, within the folder; None without the history."""
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True)
    if archive.returncode:
        return None
    (release := folder / "release").mkdir()
    subprocess.run(["tar", "-x", "-C", release], input=archive.stdout, check=True)
    return release


def python_in(root: Path, folder: Path, *arguments: object, **variables: str) -> str:
    """What a process prints that imports `dec` from this root. Its cache lies in the folder."""
    own = {"PYTHONPATH": str(root), "DEC_CACHE": str(folder / "caches" / root.name)}
    command = [sys.executable, "-P", *map(str, arguments)]
    variables = {**os.environ, **own, **variables}
    return subprocess.check_output(command, cwd=root, env=variables, text=True)
