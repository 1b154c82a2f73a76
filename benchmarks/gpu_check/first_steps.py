"""Each method's first step on a tiny network, against the CPU's in float32."""

import functools
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from detectron2.engine.hooks import CallbackHook
from torch import Tensor

from benchmarks.gpu_check.outcomes import Failed, Skipped
from dec.config import Settings, config_from
from dec.device import exact_convolutions, half_type
from dec.distributed import gather, join_torchrun, leave
from dec.engine import Trainer
from dec.engine.compilation import can_compile_for

PRECISIONS = {"float32": None, "bfloat16": torch.bfloat16, "float16": torch.float16}
# The most that the losses and the gradient may differ, as shares of the CPU's.
_TOLERANCES = {"float32": (0.001, 0.02), "bfloat16": (0.01, 0.15), "float16": (0.005, 0.1)}
_SLACK = {"hallucination": 4}  # its instance norms magnify rounding, on a CPU too
_LOSS_SCALE = 256.0  # the usual first one may overflow, and leave no gradient to compare

# Without dropout, which each device draws differently.
_COMMON: Settings = {
    "INPUT.CROP.SIZE": [64, 96],
    "SOLVER.MAX_ITER": 2,
    "SOLVER.IMS_PER_BATCH": 4,
    "DATALOADER.NUM_WORKERS": 0,
    "ADAPTATION.CONFIDENCE": 0.0,
    "ADAPTATION.MIC.PATCH": 16,
    "MODEL.MIT.DROP_PATH": 0.0,
    "MODEL.SEM_SEG_HEAD.DROPOUT": 0.0,
    "MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0.0,
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": 16,
}
_DEEPLAB: Settings = {
    "MODEL.RESNETS.DEPTH": 18,
    "MODEL.RESNETS.OUT_FEATURES": ["res2"],
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res2"],
    "MODEL.SEM_SEG_HEAD.PROJECT_CHANNELS": [],
    "MODEL.SEM_SEG_HEAD.ASPP_CHANNELS": 16,
}
_DAFORMER: Settings = {
    "MODEL.BACKBONE.NAME": "build_mit_backbone",
    "MODEL.MIT.WIDTHS": [16, 16, 40, 64],
    "MODEL.MIT.DEPTHS": [1, 1, 1, 1],
    "MODEL.SEM_SEG_HEAD.NAME": "DAFormerHead",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res2", "res3", "res4", "res5"],
    "MODEL.SEM_SEG_HEAD.EMBED_DIM": 8,
    "ADAPTATION.METHODS": ["DACS", "FeatureDistance"],
}
_VIT: Settings = {
    "MODEL.BACKBONE.NAME": "build_vit_backbone",
    "MODEL.TIMM.NAME": "test_vit",
    "MODEL.SEM_SEG_HEAD.NAME": "VFMHead",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res5"],
}
_DHA: Settings = {"PROJECTS": ["dha"], "DHA.ADAPT.DISCRIMINATOR_WIDTH": 4}
METHODS: dict[str, Settings] = {
    "mic-hrda": _DAFORMER
    | {
        "MODEL.META_ARCHITECTURE": "HRDA",
        "MODEL.HRDA.DETAIL_SIZE": [32, 48],
        "MODEL.HRDA.ATTENTION_DIM": 16,
        "ADAPTATION.METHODS": ["DACS", "MIC", "FeatureDistance"],
    },
    "vfm-uda": _VIT | {"MODEL.TIMM.MASK_TOKEN": True, "ADAPTATION.METHODS": ["DACS", "MIC"]},
    "source-only": _DEEPLAB | {"SOLVER.OPTIMIZER": "SGD"},
    "dacs": _DEEPLAB | {"ADAPTATION.METHODS": ["DACS"]},
    "daformer": _DAFORMER,
    "shared-dec": _VIT | {"MODEL.META_ARCHITECTURE": "SharedDEC", "DEC.DIVISION": "B+V+H+T"},
    "adaptseg": _DEEPLAB | _DHA | {"ADAPTATION.METHODS": ["AdaptSeg"]},
    "hallucination": _DHA
    | {
        "MODEL.META_ARCHITECTURE": "Generator",
        "MODEL.GENERATOR.WIDTH": 4,
        "MODEL.GENERATOR.BLOCKS": 1,
        "DHA.HALLUCINATE.DISCRIMINATOR_WIDTH": 4,
        "ADAPTATION.METHODS": ["Hallucination"],
    },
}


def precisions_of(device: torch.device) -> list[str]:
    """The device's own comes first."""
    if device.type == "mps":
        return ["float32"]
    own = half_type(device)
    known = [name for name in PRECISIONS if name != "bfloat16" or own == torch.bfloat16]
    return sorted(known, key=lambda name: PRECISIONS[name] != own)


def check_method(
    method: str, data: str, device: torch.device, precisions: list[str], compiled: bool = False
) -> str:
    if compiled:
        _require_compiler(device)
    found = {x: first_step(method, data, device.type, x, compiled) for x in precisions}
    return _compared(found, method, data)


def _require_compiler(device: torch.device) -> None:
    if not (device.type == "cuda" and can_compile_for(device)):
        raise Skipped("it needs Volta or later, Triton, gcc and Python's headers")


def check_two_processes(
    data: str, device: torch.device, precisions: list[str], compiled: bool = False
) -> str:
    """DACS with batch norm, half the batch in each."""
    if device.type != "cpu" and torch.cuda.device_count() < 2:
        raise Skipped("there is one GPU")
    if compiled:
        _require_compiler(device)
    minutes = 10 if compiled else 3
    with tempfile.TemporaryDirectory() as folder:
        saved = f"{folder}/steps.pt"
        command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
        command += ["--rdzv-backend", "c10d", "--rdzv-endpoint", "127.0.0.1:0"]
        command += ["--local-addr", "127.0.0.1", "-m", __name__]
        command += [json.dumps([data, device.type, precisions, compiled, saved])]
        root = Path(__file__).parents[2]
        process = subprocess.Popen(command, cwd=root, stderr=subprocess.PIPE, text=True)
        try:
            errors = process.communicate(timeout=60 * minutes)[1]
        except subprocess.TimeoutExpired:
            process.terminate()  # unlike `kill`, it lets torchrun stop its processes
            raise Failed(f"no result after {minutes} minutes") from None
        if process.returncode:
            print(errors, file=sys.stderr)
            raise Failed(next((x for x in errors.splitlines() if "Error: " in x), "it crashed"))
        return _compared(torch.load(saved, weights_only=True), "dacs", data)


def first_step(
    method: str, data: str, device: str, precision: str, compiled: bool = False
) -> tuple[Tensor, Tensor]:
    """Its losses and its gradient, as vectors on the CPU. A second step must go through too."""
    settings = _COMMON | METHODS[method] | {"DATASETS.TRAIN": [data], "DATASETS.TARGET": [data]}
    settings |= {"MODEL.DEVICE": device, "SOLVER.COMPILE": "always" if compiled else "never"}
    losses, gradients = list[dict[str, Tensor]](), list[Tensor]()

    def note_gradient(*_: object) -> None:
        parts = [x.grad.flatten() for x in trainer.model.parameters() if x.grad is not None]
        gradients.append(torch.cat(parts).cpu() / trainer.updater.scaler.get_scale())

    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch("dec.device.half_type", return_value=PRECISIONS[precision]),
        exact_convolutions(),
    ):
        trainer = Trainer(config_from(settings | {"OUTPUT_DIR": folder}))
        _leave_zero(trainer)
        if state := trainer.updater.state_dict():
            trainer.updater.load_state_dict(state | {"scale": _LOSS_SCALE})
        trainer.optimizer.register_step_pre_hook(note_gradient)
        trainer.register_hooks([CallbackHook(after_step=lambda x: losses.append(x.batch.metrics))])
        trainer.train()
    return torch.stack(gather(torch.stack([*losses[0].values()]).cpu())).mean(0), gradients[0]


@torch.no_grad()
def _leave_zero(trainer: Trainer) -> None:
    """With zero biases, MIC's holes put layer norm at zero variance, where nothing is stable."""
    for model in filter(None, [trainer.model, trainer.teacher]):
        draws = torch.Generator().manual_seed(0)
        for parameter in model.parameters():
            parameter += 0.05 * torch.randn(parameter.shape, generator=draws).to(parameter.device)


@functools.cache
def _on_the_cpu(method: str, data: str) -> tuple[Tensor, Tensor]:
    return first_step(method, data, "cpu", "float32")


def _compared(found: dict[str, Any], method: str, data: str) -> str:
    words, is_close = [], True
    for precision, values in found.items():
        pairs = zip(values, _on_the_cpu(method, data), strict=True)
        distances = [float((ours - exact).norm() / exact.norm()) for ours, exact in pairs]
        limits = (_SLACK.get(method, 1) * x for x in _TOLERANCES[precision])
        is_close &= all(x <= most for x, most in zip(distances, limits, strict=True))
        words.append(f"{precision} {distances[0]:.0e} / {distances[1]:.0e}")
    if not is_close:
        raise Failed(", ".join(words))
    return ", ".join(words)


def _as_one_of_two(
    data: str, device: str, precisions: list[str], compiled: bool, saved: str
) -> None:
    join_torchrun(device)
    found = {name: first_step("dacs", data, device, name, compiled) for name in precisions}
    if torch.distributed.get_rank() == 0:
        torch.save(found, saved)
    leave()


if __name__ == "__main__":
    _as_one_of_two(*json.loads(sys.argv[1]))
