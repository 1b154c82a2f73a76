"""The order in which to correct predictions."""

import csv
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from dec.data.media.provenance import would_replace
from dec.inference.inputs import Frame, Inputs
from dec.inference.prediction import Prediction
from dec.inference.writers.base import OneFile
from dec.utils.files import atomic, write_text
from dec.utils.hashing import file_digest
from dec.utils.spreadsheets import as_cell

# The measures stand in the order of how well they track the error.
_COLUMNS = ("rank", "name", "file", "uncertainty", "conflict")


class Ranking(OneFile):
    """The images by the best of their `Prediction.doubts`, the most doubtful first."""

    file_name = "ranking.csv"

    @property
    def _checksums(self) -> Path:
        """CSV has no place for a mark, so a hidden file says what we wrote."""
        return self.path.with_name(f".{self.file_name}.checksum")

    def check(self, inputs: Inputs) -> None:
        known = self._checksums.read_text().split() if self._checksums.exists() else []
        if self.path.exists() and file_digest(self.path) not in known:
            raise would_replace(self.path, "it has been edited, or is not this command's")

    @contextmanager
    def opened(self) -> Iterator[None]:
        self._rows: list[dict[str, str]] = []
        yield
        rows, earlier = {row["name"]: row for row in self._rows}, []
        if self.path.exists():
            earlier = [file_digest(self.path)]
            with _open(self.path, "r") as file:
                rows |= {
                    row["name"]: row for row in csv.DictReader(file) if row["name"] not in rows
                }
        columns = [x for x in _COLUMNS if any(x in row for row in rows.values())]
        ranked = sorted(
            rows.values(), key=lambda row: [-float(row.get(x) or 0) for x in columns[3:]]
        )
        with atomic(self.path) as temporary:
            with _open(temporary, "w") as file:
                table = csv.DictWriter(file, columns)
                table.writeheader()
                table.writerows(
                    row | {"rank": str(rank)} for rank, row in enumerate(ranked, start=1)
                )
            # With the earlier one, in case the new file never takes its place.
            write_text(self._checksums, "\n".join([file_digest(temporary), *earlier]))

    def write(self, frame: Frame, prediction: Prediction) -> None:
        doubts = {name: f"{x:.6f}" for name, x in prediction.doubts(self.to.categories).items()}
        self._rows.append(
            {"rank": "", "name": as_cell(frame.name), "file": as_cell(frame.path)} | doubts
        )


def _open(path: Path, mode: str) -> IO[str]:
    return path.open(mode, encoding="utf-8", errors="surrogateescape", newline="")
