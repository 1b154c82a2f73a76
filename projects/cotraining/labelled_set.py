"""The target images that have labels so far."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dec import DecError
from dec.pipeline import FILES_FOLDER
from dec.pipeline.folders import read_record, write_record


@dataclass
class LabelledSet:
    """A labelling stage's result. Its masks are in `MaskCache.in_stage(stage)`."""

    scores: dict[int, float]  # by the image's index in the target's pool
    thresholds: np.ndarray  # by class, of the model that labelled last

    @classmethod
    def read(cls, stage: str | Path) -> "LabelledSet":
        if not (record := read_record(set_file(stage))):
            raise DecError(f"{set_file(stage)} is missing. Run `dec run` again.")
        scores = {int(index): score for index, score in record["scores"].items()}
        return cls(scores, np.array(record["thresholds"]))

    def write(self, stage: Path) -> None:
        record = {"thresholds": self.thresholds.tolist(), "scores": self.scores}
        write_record(set_file(stage), record)


def set_file(stage: str | Path) -> Path:
    return Path(stage, FILES_FOLDER, "labelled.json")
