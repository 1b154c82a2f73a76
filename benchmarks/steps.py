"""Rows on training and prediction, on random weights.

When quick, every row runs on whatever device there is, with narrow networks and tiny crops.
"""

import itertools
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.engine import SimpleTrainer
from detectron2.modeling import build_model as build_stock_model
from detectron2.solver import build_optimizer as build_stock_optimizer

from benchmarks.measuring import Measurement, at_sizes, seconds
from benchmarks.samples import write_samples
from benchmarks.training import NARROW, on_samples, step_counts, step_seconds, timed
from dec.config import Settings, config_from, load_config, settings_of
from dec.device import choose_device, tuned_convolutions
from dec.geometry import Size
from dec.inference import Predictor
from dec.modeling import DEC, build_model, save_model
from dec.pipeline.recipe import Recipe
from dec.pipeline.stages.masks import Masks
from dec.pipeline.stages.training import Train

_PLAIN = {"SOLVER.AMP.ENABLED": False, "SOLVER.COMPILE": "never"}
_SAMPLES_PER_IMAGE = 90_000 * 8 / 57_505  # in the paper's ensemble training
_NO_GPU = Measurement(None, "needs a GPU")


def daformer_step(folder: Path, quick: bool) -> Measurement:
    """DAFormer with MiT-B0 on the CPU: 2 + 2 crops, with feature distance."""
    settings = settings_of(load_config("benchmarks/gta5_to_cityscapes/daformer.yaml"))
    settings |= {"MODEL.MIT.VARIANT": "b0", "MODEL.DEVICE": "cpu"}

    def times(size: Size) -> tuple[float, float]:
        ours = on_samples(settings, folder, size, quick)
        return step_seconds(ours | _PLAIN, quick), step_seconds(ours, quick)

    return at_sizes(times, [(64, 64)] if quick else [(256, 256), (512, 512)])


def mic_step(folder: Path, quick: bool) -> Measurement:
    """MIC with HRDA and MiT-B5 on a GPU: 2 + 2 crops, with feature distance."""
    if not (quick or torch.cuda.is_available()):
        return _NO_GPU
    settings = settings_of(load_config("benchmarks/gta5_to_cityscapes/mic.yaml"))

    def times(size: Size) -> tuple[float, float]:
        ours = on_samples(settings, folder, size, quick)
        plain = step_seconds(ours | _PLAIN, quick)
        if torch.cuda.is_available():
            torch.cuda.reset_peak_memory_stats()
        return plain, step_seconds(ours, quick)

    found = at_sizes(times, [(64, 64)] if quick else [(512, 512), (1024, 1024)])
    peak = torch.cuda.max_memory_allocated() / 1e9
    return replace(found, details=f"{found.details}; {peak:.1f} GB of GPU memory")


def deeplab_step(folder: Path, quick: bool) -> Measurement:
    """The paper's source model on a GPU, against Detectron2's own model, optimiser and trainer."""
    if not (quick or torch.cuda.is_available()):
        return _NO_GPU

    def times(size: Size) -> tuple[float, float]:
        ours = on_samples(_paper("source-human") | {"MODEL.CATEGORY": []}, folder, size, quick)
        return _stock_step_seconds(config_from(ours), 3, quick), step_seconds(ours, quick)

    return at_sizes(times, [(64, 64)] if quick else [(256, 512), (512, 1024)])


def fed(folder: Path, quick: bool) -> Measurement:
    """The same training from 2048 x 1024 PNG files, against batches already on the GPU."""
    if not (quick or torch.cuda.is_available()):
        return _NO_GPU

    def times(size: Size) -> tuple[float, float]:
        ours = on_samples(_paper("source-human"), folder, size, quick, images=16)
        ours["INPUT.SOURCE.SCALES"] = _paper("source-human")["INPUT.SOURCE.SCALES"]
        return step_seconds(ours, quick), step_seconds(ours, quick, from_files=True)

    return at_sizes(times, [(64, 64)] if quick else [(512, 1024)])


def ensemble(folder: Path, quick: bool) -> Measurement:
    """The mask cache and the ensemble's training, against four stock ResNet-101 passes a sample."""
    device = choose_device()

    def times(size: Size) -> tuple[float, float]:
        images = 1 if quick else 256 if device.type == "cuda" else 2**20 // (size[0] * size[1])
        out = folder / f"{size} run"
        data: Settings = {"DATASETS.TRAIN": [write_samples(folder / f"{size} whole", size, images)]}
        training = on_samples(_paper("ensemble"), folder, size, quick) | data
        batch = training["SOLVER.IMS_PER_BATCH"]
        steps = 1 if quick else round(images * _SAMPLES_PER_IMAGE / batch)
        specs = [f"source-{name}" for name in training["DEC.CATEGORIES"]]
        for name in specs:
            source = config_from(on_samples(_paper(name), folder, size, quick))
            save_model(build_model(source), out / name)
        stock = _stock_step_seconds(config_from(training), len(specs), quick)
        stock += len(specs) * _stock_forward_seconds(source, batch)

        started = time.perf_counter()
        models = {"STAGE.MODELS": [str(out / name) for name in specs], "OUTPUT_DIR": str(out)}
        Masks(config_from(data | models)).run("masks")
        # Compiling would take longer than this short run, and nothing beside the paper's 90,000.
        short = {"STAGE.MASKS": str(out), "SOLVER.MAX_ITER": steps, "SOLVER.COMPILE": "never"}
        Train(config_from(training | short)).run("ensemble")
        return stock * steps, time.perf_counter() - started

    on_gpu, on_cpu = [(512, 1024), (1024, 2048)], [(128, 256), (256, 512)]
    return at_sizes(times, [(64, 64)] if quick else on_gpu if device.type == "cuda" else on_cpu)


def prediction(folder: Path, quick: bool) -> Measurement:
    """Four HRDA models and the ensemble on a GPU, in 16 bits against float32."""
    if not (quick or torch.cuda.is_available()):
        return _NO_GPU

    def times(size: Size) -> tuple[float, float]:
        names = [f"target-{name}" for name in _paper("ensemble")["DEC.CATEGORIES"]]
        changes = {"INPUT.TEST.BOX": []} | (NARROW if quick else {})
        *models, fuser = (
            build_model(config_from(_paper(n) | changes)) for n in [*names, "ensemble"]
        )
        model = DEC.assemble(models, fuser).to(choose_device())
        image = np.random.default_rng(0).integers(256, size=(*size, 3), dtype=np.uint8)
        plain, ours = Predictor(model, mixed=False), Predictor(model, mixed=True)
        return seconds(lambda: plain(image)), seconds(lambda: ours(image))

    return at_sizes(times, [(64, 64)] if quick else [(512, 1024), (1024, 2048)])


def _paper(stage: str) -> Settings:
    return Recipe(load_config("paper/cityscapes/dec_mic.yaml")).specs[stage].settings


def _stock_model(cfg: CfgNode, channels: int) -> torch.nn.Module:
    cfg = cfg.clone()
    cfg.MODEL.META_ARCHITECTURE, cfg.MODEL.DEVICE = "SemanticSegmentor", str(choose_device())
    cfg.MODEL.PIXEL_MEAN, cfg.MODEL.PIXEL_STD = [0.0] * channels, [255.0] * channels
    cfg.MODEL.SEM_SEG_HEAD.NUM_CLASSES = len(cfg.MODEL.CATEGORY) + 1 if cfg.MODEL.CATEGORY else 19
    if cfg.MODEL.RESNETS.DEPTH == 18:
        cfg.MODEL.RESNETS.RES2_OUT_CHANNELS = 64
    return build_stock_model(cfg)


def _stock_inputs(cfg: CfgNode, channels: int, count: int) -> list[dict[str, torch.Tensor]]:
    size, device = cfg.INPUT.CROP.SIZE, choose_device()
    image = torch.randint(256, (channels, *size), dtype=torch.uint8, device=device)
    return [{"image": image, "sem_seg": torch.randint(4, size, device=device)}] * count


def _stock_step_seconds(cfg: CfgNode, channels: int, quick: bool) -> float:
    model, inputs = (
        _stock_model(cfg, channels),
        _stock_inputs(cfg, channels, cfg.SOLVER.IMS_PER_BATCH),
    )
    trainer = SimpleTrainer(model, itertools.repeat(inputs), build_stock_optimizer(cfg, model))
    counts = step_counts(choose_device().type == "cuda", quick)
    with tuned_convolutions(True):
        return timed(trainer, *counts, 0, sum(counts))


def _stock_forward_seconds(cfg: CfgNode, batch: int) -> float:
    model, inputs = _stock_model(cfg, 3).eval(), _stock_inputs(cfg, 3, batch)
    with torch.no_grad():  # `item` waits for a GPU
        return seconds(lambda: model(inputs)[-1]["sem_seg"][0, 0, 0].item(), repeats=2)
