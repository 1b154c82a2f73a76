"""Adapt: make the segmenter's output look alike on source and target, domain by domain."""

from collections.abc import Sequence
from typing import Any

import torch
from detectron2.config import CfgNode
from torch import Tensor, nn

from dec import DecError
from dec.classes import IGNORE
from dec.data.crops import TargetCrops
from dec.data.loader import CropSource
from dec.division import Category
from dec.engine import ADAPTATION_REGISTRY, AdversarialMethod, AuxiliaryNetwork, Pass
from dec.engine.methods import refuse_other_methods
from dec.modeling import Segmenter, load_model

from .discriminators import OutputDiscriminator, least_squares
from .domains import Domains

SOURCE, TARGET = 0, 1  # what a discriminator should say
_BETAS = (0.9, 0.99)


@ADAPTATION_REGISTRY.register()
class AdaptSeg(AdversarialMethod):
    """Tsai et al., 2018: a discriminator on the output. Given latent domains, one for each."""

    def __init__(self, cfg: CfgNode) -> None:
        refuse_other_methods(cfg, name := type(self).__name__, name, "DACS", "MIC")
        self.cfg, self.settings, self.domains = cfg, cfg.DHA.ADAPT, Domains(cfg)
        if min(cfg.INPUT.CROP.SIZE) < 32:
            raise DecError("Output discriminators need an INPUT.CROP.SIZE of at least 32 a side.")
        classes, width = len(Category.from_config(cfg).labels), self.settings.DISCRIMINATOR_WIDTH
        torch.manual_seed(cfg.SEED + 1)
        each = nn.ModuleList(OutputDiscriminator(classes, width) for _ in range(len(self.domains)))
        self.discriminators = AuxiliaryNetwork(cfg, each, self.settings.DISCRIMINATOR_LR, _BETAS)
        self._outputs: dict[int, dict[int, Tensor]] = {}  # by a part's start: it may be run twice

    def target_roles(self, crops: TargetCrops) -> dict[str, CropSource]:
        return {"target": self.domains.crops(crops)}

    def before_step(self) -> None:
        batch, self._outputs = self.trainer.batch, {SOURCE: {}, TARGET: {}}
        batch.passes["source"].objective = self.task_loss
        void = torch.full_like(batch.target.labels, IGNORE)
        batch.passes["target"] = Pass(batch.target.images, void, objective=self.adversarial_loss)

    def task_loss(self, model: Segmenter, source: Pass) -> dict[str, Tensor]:
        coarse = model.coarse_logits(source.images)
        logits = model.upsampled(coarse.detach(), source.images.shape[-2:])
        self._outputs[SOURCE][source.span.start] = logits.softmax(dim=1)
        return {"loss": model.loss(coarse, source.labels, source.weights)}

    def adversarial_loss(self, model: Segmenter, target: Pass) -> dict[str, Tensor]:
        outputs = model.logits(target.images).softmax(dim=1)
        self._outputs[TARGET][target.span.start] = outputs.detach()
        domains = self.domains.of(self.trainer.batch)[target.span]
        return {"loss": self.settings.WEIGHT * self._error(outputs, domains, SOURCE)}

    def discriminator_losses(self) -> dict[str, Tensor]:
        domains = self.domains.of(self.trainer.batch)
        errors = [
            self._error(torch.cat([*x.values()]), domains, truth)
            for truth, x in self._outputs.items()
        ]
        return {"discriminator_output": torch.stack(errors).mean()}

    def after_step(self) -> None:
        self.trainer.batch.metrics |= self.discriminators.update(self.discriminator_losses)

    def _error(self, outputs: Tensor, domains: Sequence[int], wanted: int) -> Tensor:
        """The mean over N x K x H x W probabilities, each judged by its domain's discriminator."""
        verdicts = [
            self.discriminators.network[domain](
                output.contiguous(memory_format=torch.channels_last)
            )
            for output, domain in zip(outputs.split(1), domains, strict=True)
        ]
        return least_squares([torch.cat(verdicts)], wanted)


@ADAPTATION_REGISTRY.register()
class DHA(AdaptSeg):
    """Each source crop is first repainted in the style of an image of its domain."""

    generator: Any = None  # a trial run has none

    def target_roles(self, crops: TargetCrops) -> dict[str, CropSource]:
        return super().target_roles(crops) | {"exemplar": self.domains.exemplars(crops)}

    def before_train(self) -> None:
        if path := self.cfg.STAGE.GENERATOR:
            self.generator = load_model(path).to(self.trainer.device)

    def before_step(self) -> None:
        super().before_step()
        if self.generator is not None:
            batch = self.trainer.batch
            source = batch.passes["source"]
            with torch.no_grad(), self.trainer.autocast():
                source.images = self.generator.translate(
                    source.images, batch.more["exemplar"].images
                )
