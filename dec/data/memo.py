"""What was read from each of many files, kept in the cache until the file changes."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dec.errors import DecError
from dec.utils.console import track
from dec.utils.files import cache_folder, read_json, write_json
from dec.utils.hashing import digest, file_stamp
from dec.utils.threads import threaded_map

_VERSION = 1  # raise it when a reader's result would come out differently


def read_each(read: Callable[[str], Any], paths: Sequence[str], folder: Path) -> dict[str, Any]:
    """The plain data that `read` gives for each of a folder's files. Tuples may become lists."""
    file = cache_folder() / "memos" / f"{digest([_VERSION, read.__name__, str(folder)])}.json"
    known: dict[str, Any] = {}
    with suppress(OSError, DecError):
        known = read_json(file)
    stamps = {path: file_stamp(path) for path in paths}
    if stale := [path for path in paths if known.get(path, [""])[0] != stamps[path]]:
        found = track(threaded_map(read, stale), f"reading {folder.name}", len(stale))
        known |= {path: [stamps[path], x] for path, x in zip(stale, found, strict=True)}
        with suppress(OSError):  # the survey warns of a cache that cannot be written
            write_json(file, known, indent=None)
    return {path: known[path][1] for path in paths}
