"""Roboflow's PNG masks: ids beside their images, and `_classes.csv` in each split."""

import csv
from collections.abc import Iterable, Mapping

from dec.classes import plain_name
from dec.data.encodings import Value, parse_value
from dec.data.layouts.base import Labels, Mask, make_table, read_lines, reading
from dec.data.layouts.parallel import Parallel
from dec.data.layouts.tree import folder_of, upwards
from dec.data.tables import Table
from dec.errors import DecError

_TABLE, _COLUMNS = "_classes.csv", ("pixel value", "class")


class Roboflow(Parallel):
    name = "roboflow"
    most_unpaired = 0.0

    def find_roots(self) -> Iterable[str]:
        if not self.tree.labelled:
            return []
        # Its names give it away where the table is missing.
        has_names = any(".rf." in x for x in self.tree.ending("_mask.png")[:1])
        needs_table = has_names and not self.description.explains_values
        return [""] if (needs_table or self.tree.called(_TABLE)) and self.masks else []

    def labels(self) -> Labels:
        tables = {x: _read_table(x) for x in map(self.tree.path, self.tree.called(_TABLE))}
        masks = {}
        for name, path in self.masks.items():
            files = [folder + _TABLE for folder in upwards(folder_of(path))]
            if not (table := next(filter(tables.__contains__, files), None)):
                raise DecError(
                    f"{files[0]} is missing. Restore it, or name the values in dataset.yaml, as in "
                    "'values: {0: background, 1: crack}'."
                )
            masks[name] = path, table
        return with_tables(masks, tables)


def with_tables(masks: Mapping[str, tuple[str, str]], tables: Mapping[str, Table]) -> Labels:
    """Masks, each with the file of its table. Ids of one table are read as they are."""
    origin, first = next(iter(tables.items()), ("", {}))
    has_colors = any(isinstance(value, tuple) for value in first)  # they are slow to decode
    if not has_colors and all(table == first for table in tables.values()):
        return Labels({name: path for name, (path, _) in masks.items()}, first, origin)
    tables = {file: {**table, 255: table.get(255, "ignore")} for file, table in tables.items()}
    files = {name: Mask(path, tables.get(x, {}), x) for name, (path, x) in masks.items()}
    return Labels(files, origin=" or ".join(tables))


def _read_table(path: str) -> dict[Value, str]:
    lines, entries = read_lines(path), list[tuple[Value, str]]()
    separator = max(",;\t", key=max(lines, key=bool).count)  # a spreadsheet may have saved it
    columns = list(_COLUMNS)
    for number, line in enumerate(lines, start=1):
        with reading(path, "a table of classes"):
            [row] = csv.reader([line], delimiter=separator, skipinitialspace=True)
        cells = [cell.strip() for cell in row]
        if set(_COLUMNS) <= set(map(plain_name, cells)):
            columns = list(map(plain_name, cells))
        elif any(cells):
            text, name = (dict(zip(columns, cells, strict=False)).get(x, "") for x in _COLUMNS)
            if any(cells[len(columns) :]) or not isinstance(value := parse_value(text), int):
                raise DecError(
                    f"{path}, line {number}: '{line}' is not a pixel value and a class, such as "
                    "'1, crack'."
                )
            entries.append((value, name))
    if not entries:
        raise DecError(f"{path} names no classes.")
    return make_table(entries, path)
