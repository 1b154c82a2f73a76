"""Finding the image that a label or an annotation belongs to."""

import base64
import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence

from dec.data.layouts.tree import folder_of, split_suffix
from dec.data.media.listing import NamedFile, by_name, pairing_key
from dec.errors import DecError
from dec.utils.files import atomic, cache_folder
from dec.utils.hashing import digest


def pair(images: Sequence[str], labels: Sequence[NamedFile]) -> dict[str, str]:
    """Labels by the name of their image, or by their own if they have none.

    Where no names are equal, words that most names of a kind start or end with do not count:
    `rgb_01` pairs with `01_mask`.
    """
    paths = by_name(labels)
    if set(map(pairing_key, paths)) & set(map(pairing_key, images)):
        return paths
    owners, cores = defaultdict(list), _cores(list(paths))
    for core, image in zip(_cores(images), images, strict=True):
        owners[core].append(image)
    counts = Counter(cores)
    return {
        owners[core][0] if len(owners[core]) == counts[core] == 1 else name: path
        for core, (name, path) in zip(cores, paths.items(), strict=True)
    }


def _cores(names: Sequence[str]) -> list[str]:
    words = [re.split(r"[_.\- ]", pairing_key(name[len(folder_of(name)) :])) for name in names]
    for end in (-1, 0):
        while counts := Counter(x[end] for x in words if len(x) > 1 and not x[end].isdecimal()):
            [(word, count)] = counts.most_common(1)
            if count <= 0.8 * len(names):
                break
            for x in words:
                if len(x) > 1 and x[end] == word:
                    del x[end]
    return [pairing_key(folder_of(n)) + "_".join(x) for n, x in zip(names, words, strict=True)]


class ImageIndex:
    """Tools record an image's path as it was on their machine, so its end has to do."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._by_end: dict[str, list[str]] = defaultdict(list)
        for path in dict.fromkeys(paths):
            for end in _ends(path):
                self._by_end[end].append(path)

    def find(self, reference: str, origin: str, folder: str = "") -> str | None:
        """The image that the file `origin` refers to. Among equals, one in `folder` is meant."""
        reference = reference.replace("\\", "/")
        beside = os.path.normpath(os.path.join(os.path.dirname(origin), reference))
        if found := self._by_end.get(pairing_key(beside)):
            return found[0]
        for end in _ends(reference):
            if found := self._by_end.get(f"{pairing_key(folder)}/{end}") or self._by_end.get(end):
                nearest = sorted(found, key=lambda path: path.count("/"))[:2]
                if len(found) > 1 and nearest[0].count("/") == nearest[1].count("/"):
                    raise DecError(
                        f"{origin} refers to {reference}, which could be {found[0]} or {found[1]}. "
                        "Name the right folder in dataset.yaml, as in 'images: photos'."
                    )
                return nearest[0]
        return beside if os.path.isfile(beside) else None


def embedded_image(key: object, reference: str, text: Callable[[], str]) -> str:
    """The cache's file of an image that an annotation holds, as the base64 `text`."""
    name = digest(key)
    file = cache_folder() / "images" / name[:2] / f"{name}{split_suffix(reference)[1] or '.png'}"
    if not file.exists():
        with atomic(file, sync=False) as temporary:
            temporary.write_bytes(base64.b64decode(text()))
    return str(file)


def _ends(path: str) -> list[str]:
    """The longest first."""
    parts = pairing_key(path).split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]
