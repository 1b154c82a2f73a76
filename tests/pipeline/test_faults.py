"""A run that meets a fault resumes to the same result, or stops with the cause."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

from helpers import run_dec

# The `dec` command, with a fault just before the second step of the first adapted stage.
WITH_FAULT = """
    import multiprocessing, os, signal, sys, time
    from dec.cli import main
    from dec.engine import Trainer

    def run_step(self, run_step=Trainer.run_step):
        if self.iter == 1 and self.cfg.ADAPTATION.METHODS:
            {}
        run_step(self)

    Trainer.run_step = run_step
    sys.exit(main())
"""
STAGE = "target-background-traffic"


@pytest.fixture
def run(finished_run, tmp_path):
    """A moved run that lacks one stage."""
    folder = shutil.copytree(finished_run, tmp_path / "moved here")
    shutil.rmtree(folder / STAGE)
    return folder


@pytest.fixture
def command(recipe, run):
    return ["run", "--config-file", str(recipe), "--output", str(run)]


def with_fault(fault, command, *settings):
    code = textwrap.dedent(WITH_FAULT).format(fault)
    arguments = [sys.executable, "-c", code, *command, *settings]
    done = subprocess.run(
        arguments, capture_output=True, text=True, check=False, start_new_session=True
    )
    assert "Traceback" not in done.stderr
    return done


def assert_ends_as_usual(command, run, finished_run):
    assert run_dec(*command) == 0
    for name in (f"{STAGE}/model.safetensors", "model.safetensors"):
        assert (run / name).read_bytes() == (finished_run / name).read_bytes()
    assert not list(run.rglob("*.partial"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_to_the_whole_job_saves_the_step_first(command, run, finished_run, number):
    fault = f"os.killpg(0, {int(number)}); time.sleep(0.2)"
    done = with_fault(fault, command, "DATALOADER.NUM_WORKERS", "1")
    assert done.returncode == 128 + number
    assert "The same command continues" in done.stderr
    assert torch.load(run / STAGE / "checkpoint.pt", weights_only=True)["step"] == 2
    assert_ends_as_usual(command, run, finished_run)


def test_a_dead_loader_worker_is_named(command, run, finished_run):
    fault = "multiprocessing.active_children()[0].kill(); time.sleep(5)"
    done = with_fault(fault, command, "DATALOADER.NUM_WORKERS", "1")
    assert done.returncode == 1
    assert "A loader worker died" in done.stderr
    assert_ends_as_usual(command, run, finished_run)


def test_a_full_disk_is_named_and_spares_the_checkpoint(
    command, run, finished_run, monkeypatch, capsys
):
    def write_bytes(path, content, write=Path.write_bytes):
        if (path.parent / "checkpoint.pt").exists():
            write(path, content[:100])
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", write_bytes)
        assert run_dec(*command, "SOLVER.CHECKPOINT_PERIOD", 1) == 1
    assert f"{run / STAGE}/checkpoint.pt: No space left" in capsys.readouterr().err
    assert torch.load(run / STAGE / "checkpoint.pt", weights_only=True)["step"] == 1
    assert_ends_as_usual(command, run, finished_run)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_logs_on_a_full_disk_print_no_traceback(command, run, capsys):
    assert run_dec(*command, "--stage", STAGE) == 0
    for name in ("model.safetensors", "log.txt", "metrics.json"):
        (run / STAGE / name).unlink()
    for name in ("log.txt", "metrics.json"):
        (run / STAGE / name).symlink_to("/dev/full")
    assert run_dec(*command) == 1
    printed = capsys.readouterr().err
    assert f"{run / STAGE}: No space left" in printed
    assert "Traceback" not in printed


@pytest.mark.parametrize("name", ["model.safetensors", "stage.json", "scores.json"])
def test_a_truncated_file_is_named_and_deleting_it_is_enough(
    command, run, finished_run, name, capsys
):
    damaged = run / "undivided" / name
    damaged.write_bytes(damaged.read_bytes()[:50])
    assert run_dec(*command) == 1
    assert f"{damaged} is damaged" in capsys.readouterr().err
    shutil.rmtree(damaged.parent) if name == "stage.json" else damaged.unlink()
    assert_ends_as_usual(command, run, finished_run)


def test_a_record_that_lacks_its_fields_is_named(command, run, capsys):
    (run / "ensemble/stage.json").write_text(json.dumps({"format_version": 1}))
    assert run_dec(*command) == 1
    assert "stage.json is damaged" in capsys.readouterr().err


def test_a_deleted_cache_of_statistics_is_made_again(command, run, finished_run, monkeypatch):
    monkeypatch.setenv("DEC_CACHE", str(run.parent / "empty"))
    assert_ends_as_usual(command, run, finished_run)
