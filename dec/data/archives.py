"""Zip files, unpacked once into the cache."""

import lzma
import os
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath, PureWindowsPath

from dec.data.media.listing import is_litter
from dec.errors import DecError
from dec.utils.console import track
from dec.utils.files import cache_folder
from dec.utils.hashing import cached_file_digest

_MOST_BYTES, _MOST_FILES = 64 * 10**9, 10**6
_MOST_GROWTH, _HARMLESS_BYTES = 100, 250 * 10**6  # images hardly shrink in a zip file


def is_archive(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def unpacked(path: Path) -> Path:
    """The folder with a zip file's content."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = _checked_members(archive, path)
            folder = cache_folder() / "archives" / cached_file_digest(path)
            if not folder.exists():
                _unpack(archive, members, folder, path)
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeError) as error:
        raise DecError(f"{path} is damaged ({error}). Download it again.") from None
    except RuntimeError:
        raise DecError(
            f"{path} is encrypted, or compressed in a rare way. Unpack it, and give the folder."
        ) from None
    return folder


def without_wrapper(folder: Path) -> Path:
    """Zipping a folder puts its name above all that it holds."""
    entries = [folder / name for name in os.listdir(folder) if not is_litter(name)]
    return entries[0] if len(entries) == 1 and entries[0].is_dir() else folder


def _checked_members(archive: zipfile.ZipFile, path: Path) -> dict[str, zipfile.ZipInfo]:
    members = {}
    for member in archive.infolist():
        place = PureWindowsPath(member.filename)  # which knows both kinds of slash
        if place.anchor or ".." in place.parts:
            raise DecError(f"{path} holds {member.filename}, a path outside the archive itself.")
        if place.parts and not member.filename.endswith(("/", "\\")):
            members[place.as_posix()] = member
    folders = {x.as_posix() for name in members for x in PurePosixPath(name).parents}
    if both := folders & members.keys():
        raise DecError(f"{path} holds {min(both)} as both a file and a folder. Zip it again.")
    size = sum(member.file_size for member in members.values())
    most = min(_MOST_BYTES, max(_HARMLESS_BYTES, _MOST_GROWTH * path.stat().st_size))
    if size > most or len(members) > _MOST_FILES:
        raise DecError(
            f"{path} is too large: it unpacks to {size / 1e9:,.2f} GB in {len(members):,} files, "
            f"and its limit is {most / 1e9:,.2f} GB in {_MOST_FILES:,}. Unpack it, and give the "
            "folder."
        )
    return members


def _unpack(
    archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], folder: Path, path: Path
) -> None:
    folder.parent.mkdir(parents=True, exist_ok=True)
    if sum(x.file_size for x in members.values()) > shutil.disk_usage(folder.parent).free:
        raise DecError(f"{path} is too large for the disk of {folder.parent}. Set $DEC_CACHE.")
    with tempfile.TemporaryDirectory(prefix=".", dir=folder.parent) as temporary:
        content = Path(temporary, "content")
        content.mkdir()
        for name, member in track(members.items(), f"unpacking {path.name}", len(members)):
            (content / name).parent.mkdir(parents=True, exist_ok=True)
            with archive.open(member) as source, (content / name).open("wb") as copy:
                shutil.copyfileobj(source, copy)
        try:
            content.rename(folder)
        except OSError:
            if not folder.exists():  # or else another process was quicker
                raise
