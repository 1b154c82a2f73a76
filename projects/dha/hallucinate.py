"""Hallucinate: train the generator to repaint the source in the style of each latent domain."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor, nn

from dec import DecError
from dec.data.crops import TargetCrops
from dec.data.loader import CropSource
from dec.data.media.drawing import tile
from dec.data.media.provenance import write_image
from dec.engine import ADAPTATION_REGISTRY, AdversarialMethod, AuxiliaryNetwork, Pass
from dec.modeling import load_model
from dec.modeling.losses import cross_entropy
from dec.pipeline import FILES_FOLDER
from dec.utils.randomness import generator

from .discriminators import ImageDiscriminator, PairDiscriminator, least_squares
from .domains import Domains
from .generator import Generator, centred

PREVIEW_FILE = "styles.png"
_PREVIEW_ROWS = 3


@ADAPTATION_REGISTRY.register()
class Hallucination(AdversarialMethod):
    """The trainer's student is the generator. This hook gives its losses and discriminators.

    At each place in the batch, the exemplar and the target crop are of one domain.
    """

    def __init__(self, cfg: CfgNode) -> None:
        if Generator.__name__ != cfg.MODEL.META_ARCHITECTURE:
            raise DecError(
                "Hallucination trains DHA's generator. For a segmenter, the method is DHA."
            )
        self.cfg, self.settings, self.domains = cfg, cfg.DHA.HALLUCINATE, Domains(cfg)
        width, scales = self.settings.DISCRIMINATOR_WIDTH, self.settings.DISCRIMINATOR_SCALES
        if min(cfg.INPUT.CROP.SIZE) < (least := max(8 << scales, 32)):
            raise DecError(f"DHA.GENERATOR.INPUT.CROP.SIZE must be at least {least} a side.")
        torch.manual_seed(cfg.SEED + 1)
        discriminators = {
            "image": ImageDiscriminator(width, scales),
            "style": PairDiscriminator(width, scales),
        }
        solver = cfg.SOLVER
        self.discriminators = AuxiliaryNetwork(
            cfg, nn.ModuleDict(discriminators), solver.BASE_LR, solver.BETAS, solver.WEIGHT_DECAY
        )
        self.judge: Any = None  # a trial run has none
        self._translated: list[Tensor] = []

    def target_roles(self, crops: TargetCrops) -> dict[str, CropSource]:
        others = {f"other {i}": self.domains.crops(crops, i) for i in range(1, len(self.domains))}
        return {
            "target": self.domains.crops(crops),
            "exemplar": self.domains.exemplars(crops),
            **others,
        }

    def before_train(self) -> None:
        if path := self.cfg.STAGE.JUDGE:
            self.judge = load_model(path).to(self.trainer.device).requires_grad_(False)

    def before_step(self) -> None:
        self.trainer.batch.passes["source"].objective = self.generator_losses

    def generator_losses(self, model: Generator, source: Pass) -> dict[str, Tensor]:
        exemplars = self.trainer.batch.more["exemplar"].images[source.span]
        images = model.translate(source.images, exemplars)
        self._translated.append(images.detach())
        discriminators, settings = self.discriminators.network, self.settings
        [matches] = discriminators.style(centred(exemplars), centred(images))
        losses = {
            "loss_gan": settings.GAN_WEIGHT
            * least_squares(discriminators.image(centred(images)), 1),
            "loss_style": settings.STYLE_WEIGHT * least_squares(matches, 1),
        }
        if self.judge is not None:
            semantic = cross_entropy(self.judge.logits(images), source.labels)
            losses["loss_semantic"] = settings.SEMANTIC_WEIGHT * semantic
        return losses

    def discriminator_losses(self, translated: Tensor) -> dict[str, Tensor]:
        """A real image is 1, and so is a pair from one domain. Translations and others are 0."""
        batch, discriminators = self.trainer.batch, self.discriminators.network
        real, fake = centred(batch.target.images), centred(translated)
        others = {role: centred(crops.images) for role, crops in batch.more.items()}
        same, *different = discriminators.style(
            others.pop("exemplar"), real, fake, *others.values()
        )
        return {
            "discriminator_image": least_squares(discriminators.image(real), 1)
            + least_squares(discriminators.image(fake), 0),
            "discriminator_style": least_squares(same, 1)
            + sum(least_squares(x, 0) for x in different),
        }

    def after_step(self) -> None:
        translated, self._translated = torch.cat(self._translated), []
        self.trainer.batch.metrics |= self.discriminators.update(
            lambda: self.discriminator_losses(translated)
        )
        done = self.trainer.iter + 1
        is_due = done % self.cfg.SOLVER.CHECKPOINT_PERIOD == 0 or done == self.trainer.max_iter
        if is_due and comm.is_main_process():
            write_image(Path(self.cfg.OUTPUT_DIR, FILES_FOLDER, PREVIEW_FILE), self._preview())

    @torch.no_grad()
    def _preview(self) -> np.ndarray:
        """An exemplar of each domain; below them, source crops beside their translations."""
        rng, count = generator(self.cfg.SEED, "preview"), len(self.domains)
        draw = self.trainer.crop_sources
        exemplars = [draw["exemplar"](rng, turn).image for turn in range(count)]
        rows = [[np.full_like(exemplars[0], 32), *exemplars]]
        for _ in range(_PREVIEW_ROWS):
            source = draw["source"](rng, 0).image
            images, styles = (
                torch.from_numpy(np.stack(x)).to(self.trainer.device).permute(0, 3, 1, 2)
                for x in ([source] * count, exemplars)
            )
            translated = self.trainer.model.translate(images, styles)
            rows.append([source, *translated.permute(0, 2, 3, 1).round().byte().cpu().numpy()])
        captions = ["source", *(f"domain {domain}" for domain in range(count))]
        return tile(rows, captions, exemplars[0].shape[1])
