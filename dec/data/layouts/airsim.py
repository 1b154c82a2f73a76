"""AirSim's recordings. Each file has its own time, so only the log pairs them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from dec.data.layouts.base import Item, Labels, Layout, read_lines
from dec.data.layouts.tree import folder_of, split_suffix
from dec.errors import DecError

_LOG = "airsim_rec.txt"
_FILE = re.compile(r"(img_.*_)(\d+)_\d+\.\w+")  # the vehicle and the camera, and the type
_SCENE, _SEGMENTATION = "0", "5"


class AirSim(Layout):
    name = "airsim"
    without_images = "Record the ImageType 0, which is the scene. "

    def find_roots(self) -> Iterable[str]:
        return map(folder_of, self.tree.called(_LOG))

    def has_labels(self) -> bool:
        return any(label for _, label in self._pairs.values())

    def images(self) -> list[Item]:
        return [Item(name, image) for name, (image, _) in self._pairs.items()]

    def labels(self) -> Labels:
        return Labels({name: label for name, (_, label) in self._pairs.items() if label})

    @cached_property
    def _pairs(self) -> dict[str, tuple[str, str]]:
        pairs = {}
        for root in self.roots:
            lines, folder = (
                read_lines(self.tree.path(root + _LOG)),
                self.tree.path(f"{root}images/"),
            )
            if not any(re.search(r"(?i)image.?file", line) for line in lines):
                raise DecError(f"{self.tree.path(root + _LOG)} lacks the column ImageFile.")
            for line in lines:
                files = defaultdict(list)  # a row may hold several cameras, and several moments
                for cell in re.split(r"[\t;,\"]", line):
                    if match := _FILE.fullmatch(cell.strip()):
                        files[match[1], match[2]].append(match[0])
                for (camera, kind), scenes in files.items():
                    masks = files.get((camera, _SEGMENTATION), [])
                    for index, scene in enumerate(scenes if kind == _SCENE else []):
                        mask = folder + masks[index] if len(masks) == len(scenes) else ""
                        pairs[root + split_suffix(scene)[0]] = folder + scene, mask
        return pairs
