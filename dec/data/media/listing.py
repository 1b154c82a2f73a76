"""Finding the images and videos below a folder."""

import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

from dec.data.media.provenance import writer_of
from dec.errors import DecError
from dec.utils.files import cache_folder

IMAGE_SUFFIXES = frozenset({
    ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".gif", ".tga",
    ".heic", ".heif", ".hif", ".avif", ".jp2", ".ppm", ".pgm", ".pbm", ".pnm",
})  # fmt: skip
VIDEO_SUFFIXES = frozenset({
    ".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".mts", ".m2ts", ".ts",
    ".wmv", ".flv", ".3gp", ".ogv", ".mxf", ".vob", ".h264", ".h265", ".hevc", ".mjpeg", ".y4m",
})  # fmt: skip
# Images that we cannot read. They are listed so that they can be reported.
UNREADABLE_SUFFIXES = frozenset({
    ".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".raw", ".exr", ".hdr", ".pfm",
    ".jxl", ".psd", ".dds", ".dcm", ".fits",
})  # fmt: skip
MEDIA_SUFFIXES = IMAGE_SUFFIXES | VIDEO_SUFFIXES | UNREADABLE_SUFFIXES
STAGE_FILE = "stage.json"  # it makes a folder a stage's
FOLDER_RECORD = ".dec.json"  # in a folder of picked or corrected images
NamedFile = tuple[str, str]  # a name, and a path

BESIDE_MASKS = ("colors", "overlays", "confidence", "label-ids")  # folders of `dec predict`
_LITTER_FOLDERS = frozenset({"__MACOSX", "@eaDir"})


def find_files(
    folder: Path, suffixes: Collection[str] | None = IMAGE_SUFFIXES, skip: Collection[str] = ()
) -> list[NamedFile]:
    """The sorted files below a folder, with these suffixes or any; none if the folder is absent.

    A name is the path below the folder without the suffix. Hidden files are passed over, and so
    are the folders that we wrote whole, the cache, and the top-level folders in `skip`.
    """
    found: list[NamedFile] = []

    def visit(path: str, prefix: str, ancestors: frozenset[str]) -> None:
        if (real := os.path.realpath(path)) in ancestors:  # a link that leads in a circle
            return
        records = (os.path.join(path, name) for name in (STAGE_FILE, FOLDER_RECORD))
        if prefix and (real == cache or any(map(os.path.exists, records))):
            return
        with os.scandir(path) as entries:
            for entry in entries:
                if is_litter(entry.name):
                    continue
                stem, suffix = os.path.splitext(entry.name)
                if entry.is_dir():
                    if prefix + entry.name not in skip:
                        visit(entry.path, f"{prefix}{entry.name}/", ancestors | {real})
                elif suffixes is None or suffix.lower() in suffixes:
                    found.append((prefix + stem, entry.path))

    cache = os.path.realpath(cache_folder())
    if folder.is_dir():
        visit(str(folder), "", frozenset())
    return sorted(found)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name in _LITTER_FOLDERS


def suffix_of(path: str | Path) -> str:
    return os.path.splitext(path)[1].lower()


def is_video(path: str | Path) -> bool:
    return suffix_of(path) in VIDEO_SUFFIXES


def split_unreadable(files: list[NamedFile]) -> tuple[list[NamedFile], list[str]]:
    """The files that we read, and a line on each other. A raw file beside its JPEG needs none."""
    readable = [file for file in files if suffix_of(file[1]) not in UNREADABLE_SUFFIXES]
    names = {name for name, _ in readable}
    return readable, [
        f"{path}: {suffix_of(path)} files cannot be read. Convert it to PNG, TIFF or JPEG."
        for name, path in files
        if name not in names
    ]


def without_own_outputs(files: list[NamedFile]) -> list[NamedFile]:
    """Leave out what our commands wrote, and the masks among them that a user has corrected.

    A video's frames that were saved for labelling stay, unless the video itself is listed.
    """
    own = {path for _, path in files if writer_of(path)}
    if not own:
        return files
    videos = {Path(path).stem for _, path in files if is_video(path) and path not in own}
    frames = {x for x in own if x.endswith(".jpg") and "frames" in Path(x).parts[:-2]}
    own -= {frame for frame in frames if Path(frame).parent.name not in videos}
    folders = {os.path.dirname(path) for path in own if path.endswith(".png")}
    folders |= {str(Path(x).parent.parent) for x in own if Path(x).parent.name in BESIDE_MASKS}
    others = [(name, path) for name, path in files if path not in own]
    beside = {path for name, path in others if "/" in name and os.path.dirname(path) in folders}
    elsewhere = {Path(path).stem for _, path in others if path not in beside} | videos
    corrected = {
        path
        for path in beside
        if path.endswith(".png") and {Path(path).stem, Path(path).parent.name} & elsewhere
    }
    return [file for file in others if file[1] not in corrected]


def by_name(files: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Index paths by name, refusing two files of one name, such as a.jpg and a.png."""
    paths: dict[str, str] = {}
    for name, path in files:
        if paths.setdefault(name, path) != path:
            raise DecError(f"{paths[name]} and {path} have the same name, '{name}'. Rename one.")
    return paths


def pairing_key(name: str) -> str:
    """macOS stores accents in file names apart from their letters; other systems join them."""
    return unicodedata.normalize("NFC", name)
