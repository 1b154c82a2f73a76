import json
import shutil

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from dec.pipeline import folders


def test_tensorboard_has_the_logged_scalars_and_previews(finished_run):
    stage = finished_run / "target-vehicle-human"
    events = EventAccumulator(str(stage)).Reload()
    logged = json.loads((stage / "metrics.json").read_text().splitlines()[-1])
    for name in ("loss_source", "loss_mixed", "pseudo_quality"):
        last = events.Scalars(name)[-1]
        assert (last.step, last.value) == (logged["iteration"], pytest.approx(logged[name]))
    assert set(events.Tags()["images"]) == {"source", "mixed", "pseudo-labels"}
    assert EventAccumulator(str(finished_run / "ensemble")).Reload().Tags()["images"] == ["source"]


def test_clearing_a_stage_removes_our_events_alone(finished_run, tmp_path):
    stage = shutil.copytree(finished_run / "undivided", tmp_path / "stage")
    (theirs := stage / "events.out.tfevents.1.host.2.0").touch()
    folders.clear(stage)
    assert list(stage.glob("events.*")) == [theirs]
