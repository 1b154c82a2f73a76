import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

from dec.data.scenes import SOURCE_STYLES, TARGET_STYLE, write_scenes
from helpers import ROOT, run_dec, write_recipe

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _isolated(tmp_path_factory):
    """A cache of their own, no GPU, and one thread, in the tests and in their subprocesses."""
    os.environ["DEC_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ.update(OMP_NUM_THREADS="1", CUDA_VISIBLE_DEVICES="", COLUMNS="200")
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(os.environ.get("DEC_TEST_DATA", ROOT / "../shared/data")).resolve()
    if not folder.is_dir():
        pytest.skip(f"no test data in {folder}: set DEC_TEST_DATA")
    return folder


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    """Read-only folder datasets of 48 x 96 scenes: noon, overcast, target and val."""
    folder = tmp_path_factory.mktemp("scenes")
    styles = {name: SOURCE_STYLES[name] for name in ("noon", "overcast")}
    for name, style in (styles | {"target": TARGET_STYLE, "val": TARGET_STYLE}).items():
        write_scenes(folder / name, style, 3 if name == "val" else 6, size=(48, 96))
    return folder


@pytest.fixture(scope="session")
def recipe(scenes, tmp_path_factory):
    return write_recipe(tmp_path_factory.mktemp("recipe") / "tiny.yaml", scenes)


@pytest.fixture(scope="session")
def finished_run(recipe, tmp_path_factory):
    """A read-only run of the tiny recipe, with baselines."""
    output = tmp_path_factory.mktemp("runs") / "run"
    assert run_dec("run", "--config-file", recipe, "--output", output, "--baselines") == 0
    return output
