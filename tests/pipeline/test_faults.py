"""A run that meets a fault resumes to the same result, or stops with the cause."""

import errno
import json
import os
import select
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
    from dec.utils.console import warn
    from dec.data import loader
    from dec.engine import Trainer

    def run_step(self, run_step=Trainer.run_step):
        if self.iter == 1 and self.cfg.ADAPTATION.METHODS:
            {}
        run_step(self)

    def wait_for_hang_up():
        print("hang up now", flush=True)
        while os.isatty(2):
            time.sleep(0.01)

    Trainer.run_step = run_step
    loader._GRACE_SECONDS = int(os.environ.get("GRACE_SECONDS", loader._GRACE_SECONDS))
    if __name__ == "__main__":  # the processes of stages import this file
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


@pytest.fixture
def with_fault(command, tmp_path):
    """Makes the command line that meets a fault."""

    def arguments(fault, *more):
        script = tmp_path / "with_fault.py"
        script.write_text(textwrap.dedent(WITH_FAULT).format(fault))
        return [sys.executable, script, *command, *more, "DATALOADER.NUM_WORKERS", "1"]

    return arguments


def own_job():
    os.setsid()
    # Tests that run in the background, or under nohup, would pass on that these are ignored.
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def run_job(arguments):
    done = subprocess.run(
        arguments, capture_output=True, text=True, check=False, preexec_fn=own_job
    )
    assert "Traceback" not in done.stderr
    return done


def saved_step(run):
    return torch.load(run / STAGE / "checkpoint.pt", weights_only=True)["step"]


def assert_ends_as_usual(command, run, finished_run):
    assert run_dec(*command) == 0
    for name in (f"{STAGE}/model.safetensors", "model.safetensors"):
        assert (run / name).read_bytes() == (finished_run / name).read_bytes()
    assert not list(run.rglob("*.partial"))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
def test_a_signal_to_the_whole_job_saves_the_step_first(
    with_fault, command, run, finished_run, number
):
    done = run_job(with_fault(f"os.killpg(0, {int(number)}); time.sleep(0.2)"))
    assert done.returncode == 128 + number
    assert "The same command continues" in done.stderr
    assert saved_step(run) == 2
    assert_ends_as_usual(command, run, finished_run)


@pytest.mark.parametrize("devices", ["cpu", "cpu,cpu"])
def test_a_closed_terminal_saves_the_step_first(with_fault, run, devices, monkeypatch):
    """As when an SSH connection drops: writes fail, and then the shell passes SIGHUP on."""
    monkeypatch.setenv("TERM", "xterm")  # for progress bars
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    fault = "wait_for_hang_up(); warn('lost'); print('lost'); os.killpg(0, signal.SIGHUP)"
    ours, theirs = os.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], theirs)
    job = subprocess.Popen(with_fault(fault, "--devices", devices), preexec_fn=own_job, **streams)
    os.close(theirs)
    try:
        with open(ours, "rb", buffering=0) as terminal:
            shown = b""
            while b"hang up now" not in shown:
                assert select.select([terminal], [], [], 120)[0], shown
                shown += terminal.read(4096)
        assert job.wait(120) == 129
    finally:
        job.kill()
    assert saved_step(run) == 2


def test_a_second_hang_up_does_not_cut_the_cleaning_short():
    code = """
        import signal, sys
        from dec.cli.guard import guarded

        def command():
            try:
                signal.raise_signal(signal.SIGHUP)
            finally:
                signal.raise_signal(signal.SIGHUP)
                print("cleaned")

        sys.exit(guarded(command))
    """
    done = run_job([sys.executable, "-c", textwrap.dedent(code)])
    assert (done.returncode, done.stdout) == (129, "cleaned\n")


def test_a_hang_up_is_ignored_under_nohup(with_fault, run, finished_run, monkeypatch):
    monkeypatch.setenv("GRACE_SECONDS", "1")  # a loader worker that heeds it dies in the pause
    done = run_job(["nohup", *with_fault("os.killpg(0, signal.SIGHUP); time.sleep(1.5)")])
    assert done.returncode == 0
    name = f"{STAGE}/model.safetensors"
    assert (run / name).read_bytes() == (finished_run / name).read_bytes()


def test_a_dead_loader_worker_is_named(with_fault, command, run, finished_run):
    fault = "multiprocessing.active_children()[0].kill(); time.sleep(5)"
    done = run_job(with_fault(fault))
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
    assert saved_step(run) == 1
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
