"""Eight steps of MIC's released code, replayed through the trainer in float64.

The recording supplies the crops and the random draws. All that follows from them is our own.
"""

from itertools import chain

import numpy as np
import pytest
import torch
from detectron2.engine.hooks import CallbackHook
from safetensors.numpy import save_file

from dec.config import config_from
from dec.data.loader import Crops, Steps
from dec.engine import Trainer
from dec.modeling.hrda import HRDA
from dec.modeling.model_file import model_settings, save_model
from dec.modeling.published import import_weights
from dec.modeling.windows import Box
from helpers import write_dataset

NETWORK = {
    "CLASSES.NAMES": list("abcde"),
    "MODEL.MIT.HEADS": [1, 2, 3, 4],
    "MODEL.MIT.DROP_PATH": 0,
    "MODEL.SEM_SEG_HEAD.DROPOUT": 0,
    "MODEL.HRDA.DETAIL_SIZE": [64, 96],
}
TRAINING = {
    "INPUT.CROP.SIZE": [128, 192],
    "SOLVER.AMP.ENABLED": False,
    "SOLVER.MAX_ITER": 8,
    "SOLVER.BASE_LR": 5e-3,
    "SOLVER.BACKBONE_MULTIPLIER": 0.1,
    "SOLVER.WEIGHT_DECAY": 0.1,
    "SOLVER.WEIGHT_DECAY_NORM": 0.1,
    "SOLVER.POLY_LR_POWER": 1,
    "SOLVER.WARMUP_ITERS": 3,
    "SOLVER.WARMUP_FACTOR": 0.1,
    "SOLVER.EMA.DECAY": 0.8,
    "ADAPTATION.METHODS": ["DACS", "MIC", "FeatureDistance"],
    "ADAPTATION.CONFIDENCE": 0.4,
    "ADAPTATION.MIC.PATCH": 16,
    "ADAPTATION.FEATURE_DISTANCE.CLASSES": ["d", "e"],
    "ADAPTATION.FEATURE_DISTANCE.WEIGHT": 0.1,
}


class RecordedDraws:
    """In place of a NumPy generator: numbers that lead to what the release drew."""

    def __init__(self, recording, purpose, step, crop=0):
        self.purpose, self.crop = purpose, crop
        self.drawn = {key: values[step] for key, values in recording.items()}

    def random(self, size, dtype=float):
        if self.purpose == "classmix":
            happens = self.drawn["classmix_chosen"][self.crop]
        elif self.purpose == "holes":
            happens = self.drawn["holes"][self.crop]
        else:
            happens = [self._of_pass("jitter_on"), self._of_pass("blur_on")]
        return np.where(happens, 0, 0.99).astype(dtype).reshape(size)

    def permutation(self, count):
        return self._of_pass("jitter_order")[self.crop]

    def uniform(self, low, high, size=None):
        if size is None:
            return self._of_pass("blur_sigma")[self.crop]
        return (self._of_pass("jitter_amounts")[self.crop] - [0, 1, 1, 0]) / 0.2  # the strength

    def _of_pass(self, key):
        return self.drawn[key][["mixed", "masked"].index(self.purpose)]


@pytest.fixture(autouse=True)
def _float64(monkeypatch):
    """In float32, rounding moves the last losses as much as a wrong weight decay does."""
    before = torch.get_default_dtype()
    monkeypatch.setattr(torch.Tensor, "float", torch.Tensor.double)
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(before)


@pytest.fixture
def arrays(shared_data):
    def load(name, prefix=""):
        with np.load(shared_data / "golden/trajectory" / f"{name}.npz") as file:
            return {key.removeprefix(prefix): file[key] for key in file if key.startswith(prefix)}

    return load


@pytest.fixture
def replaying(arrays, monkeypatch, tmp_path):
    """Makes a trainer that starts from a network's first weights, on a recording's data."""

    def build(network, recording):
        batches, start = arrays("batches"), as_model(arrays(f"{network}_first", "model."))
        inside = batches["inside_margins"]
        if not isinstance(start, HRDA):  # the others had no margins at the sides
            inside = inside[..., 96:97].repeat(192, axis=-1)
        labels = {"source": batches["source_labels"], "target": inside}

        def crops(_, step):
            pairs = {role: (batches[f"{role}_images"], labels[role]) for role in labels}
            return {r: Crops(*(torch.tensor(x[step]) for x in xs), []) for r, xs in pairs.items()}

        boxes = (Box(*box.tolist()) for box in chain(*recording.get("boxes", [])))
        monkeypatch.setattr(Steps, "__getitem__", crops)
        monkeypatch.setattr(HRDA, "random_box", lambda *_: next(boxes))
        monkeypatch.setattr(
            "dec.engine.batch.generator", lambda _, *address: RecordedDraws(recording, *address)
        )

        save_model(start, tmp_path / "start.safetensors")
        save_file(arrays(f"{network}_first", "imnet_model.backbone."), tmp_path / "net.safetensors")
        unread = str(write_dataset(tmp_path / "data", {"a": np.arange(25).reshape(5, 5) % 5}))
        files = {
            "MODEL.WEIGHTS": str(tmp_path / "start.safetensors"),
            "MODEL.BACKBONE.WEIGHTS": str(tmp_path / "net.safetensors"),
            "DATASETS.TRAIN": [unread],
            "DATASETS.TARGET": [unread],
            "OUTPUT_DIR": str(tmp_path / "out"),
        }
        return Trainer(config_from(model_settings(start.cfg) | TRAINING | files))

    return build


def as_model(weights):
    return import_weights({k: torch.from_numpy(x) for k, x in weights.items()}, NETWORK, "golden")


def train(trainer):
    """What each step gave, under the recording's keys."""
    steps = []

    def before_step(_):
        groups = trainer.optimizer.param_groups
        rates = {id(p): group["lr"] for group in groups for p in group["params"]}
        parts = trainer.model.backbone, trainer.model.head
        steps.append({"lr": [rates[id(next(part.parameters()))] for part in parts]})

    def after_step(_):
        steps[-1] |= trainer.batch.metrics | {"pseudo_labels": trainer.batch.pseudo.labels}

    trainer.register_hooks([CallbackHook(before_step=before_step, after_step=after_step)])
    trainer.train()
    return {key: np.stack([np.asarray(step[key]) for step in steps]) for key in steps[0]}


def assert_close(found, expected, tolerance):
    assert found.keys() == expected.keys()
    for key in expected:
        np.testing.assert_allclose(found[key], expected[key], rtol=0, atol=tolerance, err_msg=key)


def losses(steps, count=None):
    return {key: values[:count] for key, values in steps.items() if key.startswith("loss")}


@pytest.mark.parametrize("network", ["daformer", "hrda_daformer", "deeplabv2"])
def test_the_trajectory_is_that_of_the_release(arrays, replaying, network):
    recording = arrays(f"{network}_steps")
    recording["loss_features_source"][5] = 0  # no cell counts, for which the release logs NaN
    trainer = replaying(network, recording)
    found = train(trainer)

    assert_close(losses(found), losses(recording), 1e-9)
    np.testing.assert_allclose(found["lr"], recording["lr"], rtol=1e-12)
    for key in ("pseudo_labels", "pseudo_quality"):
        np.testing.assert_array_equal(found[key], recording[key], err_msg=key)

    student, teacher = (as_model(arrays(f"{network}_final", p)) for p in ("model.", "ema_model."))
    assert_close(trainer.model.state_dict(), student.state_dict(), 1e-6)
    # Without buffers: ours average the student's, and the release never reads its own.
    ours, theirs = (
        {name: x.detach() for name, x in model.named_parameters()}
        for model in (trainer.teacher, teacher)
    )
    assert_close(ours, theirs, 1e-6)


def test_the_augmented_trajectory_starts_as_that_of_the_release(arrays, replaying):
    """Later steps drift, from the last digits of Kornia's colour conversion and blur."""
    recording = arrays("hrda_daformer_augmented_steps")
    assert recording["jitter_on"][:3].any()
    assert recording["blur_on"][:3].any()
    trainer = replaying("hrda_daformer", recording)
    trainer.max_iter = 3  # the schedule is still that of eight steps
    assert_close(losses(train(trainer)), losses(recording, 3), 1e-5)
