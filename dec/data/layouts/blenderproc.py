"""BlenderProc's HDF5 files, each with a frame's outputs. Its COCO output is plain COCO."""

import os
import re
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dec.data.layouts.base import Drawing, Item, Labels, Layout, reading
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.data.media.images import check_size, write_png
from dec.data.memo import read_each
from dec.utils.console import track
from dec.utils.files import cache_folder
from dec.utils.hashing import digest, file_stamp
from dec.utils.threads import threaded_map

_IMAGE, _LABELS = "colors", ("category_id_segmaps", "class_segmaps")
_WHAT = "a BlenderProc HDF5 file"


class BlenderProcHdf5(Layout):
    name = "blenderproc-hdf5"

    def find_roots(self) -> Iterable[str]:
        return map(folder_of, self._files)

    def has_labels(self) -> bool:
        return any(self._views(_LABELS))

    def images(self) -> list[Item]:
        """They are copied into the cache, so that training reads them as it reads any other."""
        items, due = [], []
        for name, path, output, eye in self._views([_IMAGE]):
            key = digest([path, file_stamp(path), output, eye])
            items.append(Item(name, f"{cache_folder()}/images/{key[:2]}/{key}.png"))
            if not os.path.exists(items[-1].path):
                due.append((Path(items[-1].path), partial(_read, path, output, eye)))
        copied = threaded_map(lambda job: write_png(job[0], job[1]()), due)
        for _ in track(copied, "reading HDF5 files", len(due)):
            pass
        return items

    def labels(self) -> Labels:
        return Labels(
            {
                name: Drawing.of_file(path, [output, eye], partial(_read, path, output, eye))
                for name, path, output, eye in self._views(_LABELS)
            }
        )

    @cached_property
    def _files(self) -> list[str]:
        return [x for x in self.tree.ending(".hdf5") if re.fullmatch(r"\d+\.hdf5", last_part(x))]

    def _views(self, outputs: Iterable[str]) -> Iterator[tuple[str, str, str, int | None]]:
        """A name, a file, a dataset in it and, in a stereo pair, the index of one eye."""
        for file, shapes in zip(self._files, self._shapes.values(), strict=True):
            name, path = split_suffix(file)[0], self.tree.path(file)
            for output in outputs:
                views = [(f"{name}_{i}", path, f"{output}_{i}", None) for i in (0, 1)]
                if len(shapes.get(output, ())) == (4 if output == _IMAGE else 3):
                    yield from ((f"{name}_{eye}", path, output, eye) for eye in (0, 1))
                elif output in shapes:
                    yield name, path, output, None
                elif f"{output}_0" in shapes:
                    yield from views

    @cached_property
    def _shapes(self) -> dict[str, dict[str, list[int]]]:
        return read_each(_hdf5_shapes, [self.tree.path(x) for x in self._files], self.tree.folder)


def _hdf5_shapes(path: str) -> dict[str, list[int]]:
    import h5py  # slow to import

    with reading(path, _WHAT), h5py.File(path) as file:
        if not {_IMAGE, f"{_IMAGE}_0"} & set(file):
            raise KeyError(_IMAGE)
        return {name: list(getattr(x, "shape", None) or ()) for name, x in file.items()}


def _read(path: str, output: str, eye: int | None) -> np.ndarray:
    """H x W x 3 bytes, or H x W ids."""
    import h5py

    with reading(path, _WHAT), h5py.File(path) as file:
        check_size(path, file[output].shape[eye is not None :][:2])
        values = file[output][() if eye is None else eye]
        if output.startswith(_IMAGE):
            if values.dtype != np.uint8 or values.shape[2:] not in [(3,), (4,)]:
                raise ValueError(f"'{output}' is not H x W x 3 bytes")
            return values[..., :3]
        ids = values.astype(np.uint8 if values.max() < 256 else np.uint16)
        if values.ndim != 2 or (ids != values).any():
            raise ValueError(f"'{output}' is not H x W ids from 0 to 65535")
        return ids
