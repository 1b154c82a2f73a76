"""A step's forward and backward passes, within the device's memory."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import torch
from detectron2.config import CfgNode
from detectron2.utils import comm
from torch import Tensor

from dec.distributed import gather
from dec.engine.activation_checkpointing import BatchStatistics, checkpoint_activations
from dec.engine.batch import Batch
from dec.engine.processes import PassLosses, averaging_gradients
from dec.engine.shared_norm import unshared
from dec.engine.updates import Updater
from dec.modeling import Segmenter
from dec.utils.console import say
from dec.utils.memory import is_out_of_memory
from dec.utils.randomness import generator

_CHECKPOINTING = (
    "A step does not fit in the device's memory, so activations are now recomputed in the backward "
    "pass, as with SOLVER.CHECKPOINT_ACTIVATIONS True. That is slower, and changes no result."
)


class _Trainer(Protocol):
    cfg: CfgNode
    model: Any
    updater: Updater

    def autocast(self) -> AbstractContextManager[object]: ...


class PassRunner:
    """Gives the student a batch's gradients. One pass's activations are in memory at a time."""

    def __init__(self, trainer: _Trainer) -> None:
        self.trainer, self.model = trainer, trainer.model
        self._alone = PassLosses(self.model)
        self.losses = averaging_gradients(self._alone)
        self._statistics = BatchStatistics(self.model)
        self._can_checkpoint, self.checkpoints = isinstance(self.model, Segmenter), False
        self._has_rehearsed = False
        if self._can_checkpoint and trainer.cfg.SOLVER.CHECKPOINT_ACTIVATIONS:
            self._checkpoint()

    def run(self, batch: Batch) -> dict[str, Tensor]:
        """The losses for the log. If memory runs out, it checkpoints and starts again."""
        if self._can_checkpoint and comm.get_world_size() == 1:
            self._statistics.save()
            if (metrics := self._attempt(batch)) is not None:
                return metrics
            self._undo(does_not_fit=True)
        elif self._can_checkpoint and not self._has_rehearsed:
            self._rehearse(batch)
        return self._run(batch, self.losses)

    def _rehearse(self, batch: Batch) -> None:
        """Try the first step without any exchange, which one process could not leave alone."""
        self._statistics.save()
        with unshared(self.model), torch.compiler.set_stance("force_eager"):
            fits = self._attempt(batch, reserves=True) is not None
        self._undo(does_not_fit=not all(gather(fits)))
        self._has_rehearsed = True

    def _attempt(self, batch: Batch, reserves: bool = False) -> dict[str, Tensor] | None:
        """None if memory runs out. It `reserves` what the optimiser has yet to allocate."""
        optimizer = self.trainer.updater.optimizer
        try:
            waiting = self.model.parameters() if reserves and not optimizer.state else []
            _moments = [x.new_empty(2, *x.shape) for x in waiting if x.requires_grad]
            return self._run(batch, self._alone)
        except (MemoryError, RuntimeError) as error:
            if not is_out_of_memory(error):
                raise
        return None  # only now is the traceback gone, and the activations that it holds

    def _undo(self, does_not_fit: bool) -> None:
        self.trainer.updater.optimizer.zero_grad()
        self._statistics.restore()
        if does_not_fit:
            say(_CHECKPOINTING)
            self._checkpoint()
            torch.compiler.reset()  # the compiled graphs keep all activations
            torch.cuda.empty_cache()

    def _checkpoint(self) -> None:
        checkpoint_activations(self.model)
        self._can_checkpoint, self.checkpoints = False, True

    def _run(self, batch: Batch, losses_of: Any) -> dict[str, Tensor]:
        # Autocast keeps its copies of the weights until its outermost context ends.
        with torch.autocast(self.model.device.type, enabled=False):
            return self._run_parts(batch, losses_of)

    def _run_parts(self, batch: Batch, losses_of: Any) -> dict[str, Tensor]:
        address = batch.step, comm.get_rank()
        torch.manual_seed(generator(batch.seed, "dropout", *address).integers(2**63))
        parts = [
            (name, part, len(part.images) / len(item.images))
            for name, item in batch.passes.items()
            for part in item.split(self.trainer.cfg.SOLVER.MICRO_BATCH)
        ]
        metrics: dict[str, Tensor] = {}
        for number, (name, part, share) in enumerate(parts, start=1):
            # Processes exchange their gradients once, in the last pass.
            holds_back = losses_of is not self._alone and number < len(parts)
            with losses_of.no_sync() if holds_back else nullcontext():
                with self.trainer.autocast():
                    losses = losses_of(part)
                with self._statistics.kept() if self.checkpoints else nullcontext():
                    self.trainer.updater.backward(losses.values(), share)
            for term, loss in losses.items():
                metrics[f"{term}_{name}"] = share * loss.detach() + metrics.get(f"{term}_{name}", 0)
        return metrics
