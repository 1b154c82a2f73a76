"""AirSim's recordings. Each file has its own time, so only the log pairs them."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from dec.data.encodings import Value
from dec.data.layouts.base import Item, Labels, Layout, Mask, read_lines
from dec.data.layouts.tree import folder_of, last_part, split_suffix
from dec.errors import DecError

_LOG = "airsim_rec.txt"
_FILE = re.compile(r"(img_.*_)(\d+)_\d+\.\w+")  # the vehicle and the camera, and the type
_SCENE, _SEGMENTATION = "0", "5"
_OTHER_KEYS = {"encoding", "first_id", "channel"}  # with these, 'values' is not the whole table


class AirSim(Layout):
    name = "airsim"
    without_images = "Record the ImageType 0, which is the scene. "

    def find_roots(self) -> Iterable[str]:
        # Scenes alone are a plain folder of images, which may have labels of any other kind.
        for root in map(folder_of, self.tree.called(_LOG)):
            files = map(_FILE.fullmatch, map(last_part, self.tree.below(f"{root}images/")))
            if any(match and match[2] != _SCENE for match in files):
                yield root

    def has_labels(self) -> bool:
        return any(label for _, label in self._pairs.values())

    def images(self) -> list[Item]:
        return [Item(name, image) for name, (image, _) in self._pairs.items()]

    def labels(self) -> Labels:
        files = {name: label for name, (_, label) in self._pairs.items() if label}
        if "values" not in self.description.keys or self.description.keys.keys() & _OTHER_KEYS:
            return Labels(files)
        # Colours are slow to decode, and a Mask is cached as ids. dataset.yaml fills its table.
        table, origin = dict[Value, str](), str(self.description.file)
        return Labels({name: Mask(x, table, origin) for name, x in files.items()}, origin=origin)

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
