"""A dataset.yaml to start from, for a folder that does not explain itself."""

import json
from collections import defaultdict
from dataclasses import replace
from itertools import permutations

from dec.classes import IGNORE, MAX_CLASSES
from dec.data.encodings import Value, spell
from dec.data.folder import FolderDataset
from dec.data.label_files import ARRAY_SUFFIX
from dec.data.label_set import values_in
from dec.data.layouts.pairing import pair
from dec.data.layouts.tree import folder_of
from dec.data.media.listing import IMAGE_SUFFIXES

_MOST_FOLDERS = 12  # that are compared with each other
_FEW_VALUES = 64  # a photo has more


def starter(dataset: FolderDataset) -> str:
    """The text of the file; empty if the folder needs none, or if no such file would help."""
    if not dataset.folder.is_dir():
        return ""
    keys = {} if dataset.is_labelled else _guess_folders(dataset)
    if keys:
        dataset = replace(dataset, description=replace(dataset.description, keys=keys))
    if not dataset.is_labelled or dataset.label_set.labels.names_classes:
        return ""
    values = _simplest(dataset.label_set.values())
    if not 0 < len(values) <= MAX_CLASSES:
        return ""
    lines = [f"{key}: {json.dumps(folder, ensure_ascii=False)}" for key, folder in keys.items()]
    lines.append("values:")
    for number, value in enumerate(values):
        name = "ignore" if value == IGNORE and len(values) > 2 else f"class{number}"
        lines.append(f"  {value if isinstance(value, int) else json.dumps(spell(value))}: {name}")
    return "\n".join(lines)


def _simplest(values: list[Value]) -> list[Value]:
    """Colours without their alpha unless it tells them apart, and greys as ids."""
    colors = [x for x in values if isinstance(x, tuple)]
    if len({x[:3] for x in colors}) == len(colors):
        are_grey = all(len(set(x[:3])) == 1 for x in colors)
        values = [x if isinstance(x, int) else x[0] if are_grey else x[:3] for x in values]
    return [x for x in dict.fromkeys(values) if x != -1]


def _guess_folders(dataset: FolderDataset) -> dict[str, str]:
    """Two folders whose files pair up, and of which only the second has few values in a file."""
    tree, folders = dataset.layout.tree, defaultdict(list)
    files = tree.named("", {*IMAGE_SUFFIXES, ARRAY_SUFFIX})
    depth = min((name.count("/") for name, _ in files), default=0)
    for level in range(depth + 1):
        for name, path in files:
            if folder := "/".join(folder_of(name).split("/")[:-1][: level + 1]):
                folders[folder].append((name[len(folder) + 1 :], path))
        if len(folders) > 1:
            break
        folders.clear()
    if len(folders) > _MOST_FOLDERS:
        return {}
    is_plain = {x: 0 < len(values_in(found[0][1])) <= _FEW_VALUES for x, found in folders.items()}
    for images, labels in permutations(folders, 2):
        names = [name for name, _ in folders[images]]
        paired = len(pair(names, folders[labels]).keys() & set(names))
        if is_plain[labels] and not is_plain[images] and 2 * paired > len(names):
            return {"images": images, "labels": labels}
    return {}
