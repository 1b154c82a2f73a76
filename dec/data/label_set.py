"""A layout's labels as files that one encoding decodes. Those that are not yet so are cached."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from dec.classes import IGNORE
from dec.data.encodings import BINARY, Encoding, Meaning, Value
from dec.data.label_files import distinct_values, look_up, read_values
from dec.data.labels import unlisted_error
from dec.data.layouts.base import Drawing, Labels, Layout, Mask
from dec.data.media.images import write_png
from dec.data.memo import read_each
from dec.data.tables import (
    contradiction,
    described_encoding,
    meaning_of,
    reconcile,
    tool_encoding,
    with_options,
    with_void,
)
from dec.errors import DecError
from dec.utils.console import track
from dec.utils.files import cache_folder
from dec.utils.hashing import digest
from dec.utils.threads import threaded_map

_VERSION = 1  # raise it when a label would be drawn differently
_MOST_VALUES = 300  # a file with more is no label


@dataclass
class LabelSet:
    layout: Layout
    labels: Labels

    def __post_init__(self) -> None:
        self.description = self.layout.description

    @cached_property
    def encoding(self) -> Encoding:
        labels, description = self.labels, self.description
        if self._tables:
            meanings: dict[Value, Meaning] = {i: x for x, i in self._ids.items()}
        elif not labels.table:
            is_binary = not description.explains_values and self._is_binary()
            return with_options(
                BINARY if is_binary else described_encoding(description), description
            )
        elif any(isinstance(label, Drawing) for label in labels.files.values()):
            if description.explains_values:
                raise contradiction(description, labels.origin, "names each shape's class")
            meanings = {value: meaning_of(name) for value, name in labels.table.items()}
        else:
            meanings = with_void(reconcile(labels.table, labels.origin, description), description)
        encoding = tool_encoding(self.layout.name, labels.origin, meanings, labels.unnamed)
        return with_options(replace(encoding, drawn_on=labels.drawn_on), description)

    def paths(self, names: Collection[str]) -> dict[str, str | DecError]:
        """The file of each of these labels, drawn now if need be, or why there is none."""
        cache, paths, due = cache_folder() / f"labels-{_VERSION}", dict[str, str | DecError](), []
        for name in names:
            if isinstance(label := self.labels.files[name], str):
                paths[name] = label
                continue
            drawing = self._recoding(label) if isinstance(label, Mask) else label
            key = digest([drawing.origin, drawing.key])
            paths[name] = path = f"{cache}/{key[:2]}/{key}.png"
            if not os.path.exists(path) or not os.path.getsize(path):
                due.append((name, drawing, path))

        def draw(job: tuple[str, Drawing, str]) -> None:
            name, drawing, path = job
            try:
                write_png(Path(path), drawing.draw())
            except DecError as error:  # the other labels are still checked
                paths[name] = error

        for _ in track(threaded_map(draw, due), "drawing labels", len(due)) if due else ():
            pass
        return paths

    def origin(self, name: str) -> str:
        """The user's file behind a label."""
        label = self.labels.files[name]
        return label if isinstance(label, str) else label.origin

    def values(self, count: int | None = None) -> list[Value]:
        """The raw values in the first `count` labels that can be read."""
        paths = [
            x for x in self.paths(list(self.labels.files)[:count]).values() if isinstance(x, str)
        ]
        readable = list(filter(os.path.exists, paths))
        if count:
            found = list(map(values_in, readable))
        else:
            found = list(read_each(values_in, readable, self.layout.tree.folder).values())
        values = {tuple(x) if isinstance(x, list | tuple) else x for file in found for x in file}
        return sorted(values, key=lambda x: x if isinstance(x, tuple) else (x,))

    def _is_binary(self) -> bool:
        def levels(count: int | None) -> set[Value]:
            greys: dict[Value, Value] = {(x,) * 3: x for x in (0, IGNORE)}
            return {greys.get(x[:3], x) if isinstance(x, tuple) else x for x in self.values(count)}

        return levels(4) <= {0, IGNORE} and levels(None) == {0, IGNORE}

    @cached_property
    def _tables(self) -> dict[int, dict[Value, Meaning]]:
        """The masks' own tables, by their identity: many masks share one."""
        masks = {id(x.table): x for x in self.labels.files.values() if isinstance(x, Mask)}
        return {
            key: reconcile(mask.table, mask.table_file, self.description, self.labels.unnamed)
            for key, mask in masks.items()
        }

    @cached_property
    def _ids(self) -> dict[Meaning, int]:
        meanings = dict.fromkeys(x for table in self._tables.values() for x in table.values())
        return {meaning: index for index, meaning in enumerate(meanings)}

    @cached_property
    def _lookups(self) -> dict[int, tuple[dict[Value, int], str]]:
        tables = {
            k: {v: self._ids[m] for v, m in table.items()} for k, table in self._tables.items()
        }
        return {key: (table, digest(list(table.items()))) for key, table in tables.items()}

    def _recoding(self, mask: Mask) -> Drawing:
        table, key = self._lookups[id(mask.table)]
        return Drawing.of_file(mask.origin, key, partial(_recode, mask, table, len(self._ids)))


def values_in(path: str) -> list[Value]:
    """Of a label file; none if it cannot be read, which the survey reports."""
    try:
        values = read_values(path)
    except DecError:
        return []
    whole = np.nan_to_num(values).astype(np.int64) if values.dtype.kind == "f" else values
    return distinct_values(whole)[:_MOST_VALUES]


def _recode(mask: Mask, table: Mapping[Value, int], missing: int) -> np.ndarray:
    has_colors = any(isinstance(value, tuple) for value in table)
    values = read_values(mask.origin, palette_colors=has_colors)
    ids = look_up(values, table, missing)
    if (unlisted := ids == missing).any():
        raise unlisted_error(
            mask.origin, values[unlisted], Encoding("", mask.table_file, is_tools=True)
        )
    return ids
