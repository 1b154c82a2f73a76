"""A stage's folder: its record, its lock and its log."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dec.data.masks import MASKS_FOLDER
from dec.data.media.listing import STAGE_FILE
from dec.engine.checkpoint import CHECKPOINT_FILE
from dec.engine.monitors import METRICS_FILE
from dec.engine.tensorboard import EVENT_FILES
from dec.errors import DecError
from dec.evaluation.scored_images import SCORED_FILES
from dec.modeling.model_file import MODEL_FILE
from dec.pipeline.stages import FILES_FOLDER
from dec.utils.console import say
from dec.utils.files import check_format_version, read_json, remove_partial_files, write_json

CONFIG_FILE = "config.yaml"
RESULTS_FILE = "results.json"
RUN_FILE = "run.json"
SCORES_FILE = "scores.json"
REPORT_FILE = "report.html"
REPLACEMENT_FOLDER = "replacement"  # in a stage's folder: the work that will replace its own
LOG_FILE = "log.txt"
_LOCK_FILE = ".lock"
_WORK = (MODEL_FILE, CHECKPOINT_FILE, MASKS_FOLDER, FILES_FOLDER)
_OWN_FILES = (
    *(MODEL_FILE, CHECKPOINT_FILE, METRICS_FILE, SCORES_FILE, EVENT_FILES, SCORED_FILES),
    f"{MASKS_FOLDER}/{'[0-9]' * 3}/{'[0-9]' * 6}.png",
)
_FORMAT_VERSIONS = {STAGE_FILE: 2}  # other records are at 1
_FIELDS = {
    STAGE_FILE: {"key", "finished", "identity"},
    SCORES_FILE: {"scores"},
    RESULTS_FILE: {"rows", "seconds"},
}


def read_record(path: Path) -> dict[str, Any]:
    """A versioned JSON file's content; empty if there is no such file."""
    if not path.exists():
        return {}
    record = read_json(path)
    if not isinstance(record, dict) or "format_version" not in record:
        raise DecError(f"{path} was not written by dec. Choose another output folder.")
    check_format_version(record["format_version"], _FORMAT_VERSIONS.get(path.name, 1), path)
    if missing := _FIELDS.get(path.name, set()) - record.keys():
        raise DecError(f"{path} is damaged: it has no '{min(missing)}'.")
    return record


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_json(path, {"format_version": _FORMAT_VERSIONS.get(path.name, 1), **record})


def holds_work(folder: Path) -> bool:
    return any((folder / name).exists() for name in _WORK)


def clear(folder: Path) -> None:
    """Delete a stage's own results, and no other files."""
    links = (path for path in (folder / FILES_FOLDER).rglob("*") if path.is_symlink())
    for path in [*links, *(path for pattern in _OWN_FILES for path in folder.glob(pattern))]:
        path.unlink()
    _remove_empty(folder / MASKS_FOLDER, folder / FILES_FOLDER)


def take_over(replacement: Path) -> None:
    """Move a finished stage into the folder above, in place of the work there.

    If this is interrupted, calling it again completes it.
    """
    folder, record = replacement.parent, read_record(replacement / STAGE_FILE)
    if read_record(folder / STAGE_FILE).get("key") != record["key"]:
        clear(folder)
        write_record(folder / STAGE_FILE, record | {"finished": False})
    for path in sorted(replacement.rglob("*"), key=lambda path: path.name == STAGE_FILE):
        if path.name == _LOCK_FILE:
            path.unlink()
        elif not path.is_dir():
            moved = folder / path.relative_to(replacement)
            moved.parent.mkdir(parents=True, exist_ok=True)
            path.replace(moved)
    _remove_empty(replacement)


def remove(folder: Path) -> None:
    """Delete a stage's folder. Other files in it are kept, in a folder beside it."""
    clear(folder)
    for name in (CONFIG_FILE, STAGE_FILE, LOG_FILE, _LOCK_FILE):
        (folder / name).unlink(missing_ok=True)
    _remove_empty(folder)
    if folder.exists():
        kept = tempfile.mkdtemp(prefix=f"{folder.name}-other-files-", dir=folder.parent)
        say(f"The other files of {folder} are now in {folder.replace(kept)}")


def _remove_empty(*tops: Path) -> None:
    for top in tops:
        for folder, _, _ in os.walk(top, topdown=False):
            with suppress(OSError):
                os.rmdir(folder)


def refuse_foreign(folder: Path, record_name: str, own_names: list[str]) -> None:
    """Fail if a folder without our record has files that ours would replace."""
    if not read_record(folder / record_name):
        for path in (folder / name for name in own_names):
            if path.exists():
                raise DecError(f"{path} would be replaced. Choose another output folder.")


def refuse_foreign_stage(folder: Path) -> None:
    refuse_foreign(folder, STAGE_FILE, [*_WORK, CONFIG_FILE, METRICS_FILE, SCORES_FILE])


@contextmanager
def owning(folder: Path, wait: bool = False) -> Iterator[None]:
    """Be the only process that writes into a folder. The lock dies with the process."""
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / _LOCK_FILE)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise DecError(f"Another process is at work in {folder}.") from None
        say(f"Waiting for another process, which is at work in {folder}")
        lock.acquire(poll_interval=1)
    try:
        for place in [folder, folder / FILES_FOLDER, *folder.glob(f"{MASKS_FOLDER}/[0-9]*")]:
            remove_partial_files(place)
        yield
    finally:
        lock.release()


@contextmanager
def logging_to(path: Path) -> Iterator[None]:
    """Send Detectron2's log, and with it the traceback of a failed step, to a file."""
    logger, handler = logging.getLogger("detectron2"), logging.FileHandler(path, encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    # On a full disk it would print a traceback. The work itself reports that.
    handler.handleError = lambda record: None  # type: ignore[method-assign]
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate
        with suppress(OSError):
            handler.close()
