"""`dec submit`: the archives that the benchmarks' test servers take."""

import io
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image

from dec.classes import IGNORE, Classes
from dec.data import get_datasets, read_picture
from dec.data.encodings import CITYSCAPES_IDS, CITYSCAPES_TRAIN_IDS, Encoding
from dec.data.label_files import count_values
from dec.data.media.images import read_header
from dec.data.media.provenance import mark, refuse_to_replace, seal
from dec.errors import DecError, indented, one_of
from dec.evaluation.predictions import carried_facts, prediction_decoder, prediction_files
from dec.geometry import Size
from dec.inference.outputs import values_in
from dec.inference.predictor import Predictor
from dec.utils.console import say, track, warn
from dec.utils.files import atomic
from dec.utils.threads import threaded_map

_COMMAND = "dec submit"


@dataclass(frozen=True)
class Server:
    dataset: str
    encoding: Encoding
    folder: str = ""  # in the archive
    # A mask's name starts with its image's, less this ending. Without one, the two are equal.
    ending: str = ""
    megabytes: int | None = None  # the upload limit, as its users report it


SERVERS = {
    "cityscapes": Server("cityscapes_test", CITYSCAPES_IDS, ending="_leftImg8bit", megabytes=100),
    "bdd100k": Server("bdd100k_test", CITYSCAPES_TRAIN_IDS),
    "acdc": Server("acdc_test", CITYSCAPES_TRAIN_IDS, "labelTrainIds/", "_rgb_anon", 200),
}


class Submission:
    """Writes and validates archives for one server, against the test images on this machine."""

    def __init__(self, server: str, partial: bool = False) -> None:
        """Unless `partial`, the download must be whole: a server refuses fewer masks."""
        self.server = SERVERS[one_of(server, SERVERS, "The server")]
        [dataset] = get_datasets(self.server.dataset)
        self.images = dataset.images()
        if shortfall := dataset.shortfall(len(self.images)):
            if not partial:
                raise DecError(f"{shortfall} The server needs all. To try anyway, give --partial.")
            warn(f"{shortfall} The server will refuse the archive.")

    def from_model(self, predictor: Predictor, output: Path) -> None:
        images = threaded_map(read_picture, self.images.values(), threads=2)
        self._write(map(predictor, images), predictor.classes, output)

    def from_predictions(self, folder: Path, classes: Classes, output: Path) -> None:
        """`folder` holds `<name>.png` of indices of the `classes`, as `dec predict` writes them."""
        paths = prediction_files(folder, list(self.images))
        decoder = prediction_decoder(classes, carried_facts(list(paths.values())), folder)

        def read(path: str) -> np.ndarray:
            if IGNORE in (mask := decoder.read(path)):
                raise DecError(f"{path} holds {IGNORE}, but the server needs a class everywhere.")
            return mask

        self._write(threaded_map(read, paths.values()), classes, output)

    def validate(self, archive: Path, title: Path | None = None) -> None:
        """Fail unless it has one mask of the right size and values for each test image."""
        title = title or archive
        try:
            with zipfile.ZipFile(archive) as opened:
                problems = self._problems(opened)
        except zipfile.BadZipFile:
            raise DecError(f"{title} is damaged, or is not a zip archive.") from None
        if problems:
            raise DecError(f"{title} has {len(problems):,} problem(s):{indented(problems)}")
        megabytes, limit = archive.stat().st_size / 1e6, self.server.megabytes
        if limit and megabytes > limit:
            warn(f"{title} has {megabytes:.0f} MB, and the server may take at most {limit}.")
        say(f"{title} has a valid mask for each of {len(self.images):,} images: {megabytes:.1f} MB")

    def _write(self, masks: Iterable[np.ndarray], classes: Classes, output: Path) -> None:
        values = values_in(self.server.encoding, classes)
        refuse_to_replace([output], _COMMAND)

        def encode(mask: np.ndarray) -> bytes:
            file = io.BytesIO()
            Image.fromarray(values[mask]).save(file, "PNG", optimize=True)  # uploads are limited
            return file.getvalue()

        files = zip(self.images, threaded_map(encode, masks), strict=True)
        with atomic(output) as temporary:
            with zipfile.ZipFile(temporary, "w") as archive:
                archive.comment = mark(_COMMAND).encode()
                for name, file in track(files, f"writing {output.name}", len(self.images)):
                    archive.writestr(f"{self.server.folder}{name}.png", file)
            seal(temporary)
            self.validate(temporary, output)

    def _problems(self, archive: zipfile.ZipFile) -> list[str]:
        folder, ending = self.server.folder, self.server.ending
        members = [x for x in archive.namelist() if x.startswith(folder) and x.endswith(".png")]
        stems = [PurePosixPath(member).stem for member in members]
        problems = []
        for name, image in track(self.images.items(), "validating", len(self.images)):
            start = name.removesuffix(ending)
            matches = [
                member
                for member, stem in zip(members, stems, strict=True)
                if (stem.startswith(start) if ending else stem == name)
            ]
            if len(matches) != 1:
                pattern = f"{folder}{start}{'*' if ending else ''}.png"
                problems.append(f"{pattern}: {len(matches)} files, where there must be one")
                continue
            if fault := self._fault(archive, matches[0], read_header(image).size):
                problems.append(f"{matches[0]}: {fault}")
        return problems

    def _fault(self, archive: zipfile.ZipFile, member: str, size: Size) -> str:
        try:
            with archive.open(member) as file, Image.open(file, formats=["PNG"]) as mask:
                if mask.mode not in ("L", "P"):
                    return f"it is {mask.mode}, but must have one 8-bit channel"
                if mask.size != size[::-1]:
                    return f"it is {mask.width}x{mask.height}, but its image {size[1]}x{size[0]}"
                values = np.flatnonzero(count_values(np.asarray(mask))).tolist()
        except (OSError, SyntaxError, RuntimeError, zlib.error, Image.DecompressionBombError):
            return "it is damaged, or not a PNG"
        encoding = self.server.encoding
        if strangers := [value for value in values if not encoding.ids.get(value)]:
            return f"it holds {strangers[0]}, which is no scored class in {encoding.origin}"
        return ""
