"""Batches as a function of the seed and the step."""

import os
import shutil
import signal
import sys
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset, get_worker_info

from dec.data.crops import Crop
from dec.device import upload
from dec.errors import DecError
from dec.utils.randomness import generator
from dec.utils.signals import stop_signals

# A crop, from a generator and its `turn_of`.
CropSource = Callable[[np.random.Generator, int], Crop]
_GRACE_SECONDS = 60
_SHARED_MEMORY = "/dev/shm"


def turn_of(step: int, position: int) -> int:
    """It counts up along a batch, and from step to step."""
    return step + position


@dataclass
class Crops:
    """One process's crops from the source or from the target."""

    images: torch.Tensor  # N x C x H x W bytes, channels last
    labels: torch.Tensor  # N x H x W bytes: see `Crop`
    file_names: list[str]

    def pin_memory(self) -> "Crops":
        return Crops(self.images.pin_memory(), self.labels.pin_memory(), self.file_names)

    def to(self, device: torch.device) -> "Crops":
        return Crops(upload(self.images, device), upload(self.labels, device), self.file_names)


class _PipedCrops(Crops):
    """They leave a worker as arrays through its pipe. Tensors would go through shared memory."""

    def __reduce__(self) -> tuple[Any, ...]:
        pixels = self.images.permute(0, 2, 3, 1).numpy()
        return _from_arrays, (pixels, self.labels.numpy(), self.file_names)


class Steps(Dataset):
    """Item t is step t's crops at this process's `positions` in the global batch, by role."""

    def __init__(self, roles: Mapping[str, CropSource], seed: int, positions: range) -> None:
        self.roles, self.seed, self.positions = roles, seed, positions

    def __getitem__(self, step: int) -> dict[str, Crops] | DecError:
        try:
            return {
                role: _stack(
                    [
                        draw(generator(self.seed, role, step, at), turn_of(step, at))
                        for at in self.positions
                    ]
                )
                for role, draw in self.roles.items()
            }
        except DecError as error:  # raised in a worker, it would arrive wrapped in a traceback
            return error

    def load(
        self, steps: range, workers: int, device: torch.device
    ) -> Generator[dict[str, Crops], None, None]:
        """The items of these steps, on the device."""
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=steps,
            num_workers=workers,
            pin_memory=device.type == "cuda",
            collate_fn=_for_sending if workers else None,  # type: ignore[arg-type]
            worker_init_fn=_prepare_worker,
            # Forked workers share the list of files. Other systems cannot fork safely.
            multiprocessing_context="fork" if workers and sys.platform == "linux" else None,
        )
        for item in loader:
            if isinstance(item, DecError):
                raise item
            yield {role: crops.to(device) for role, crops in item.items()}


def _stack(crops: Sequence[Crop]) -> Crops:
    images, labels = np.stack([x.image for x in crops]), np.stack([x.label for x in crops])
    return _from_arrays(images, labels, [crop.file_name for crop in crops])


def _from_arrays(images: np.ndarray, labels: np.ndarray, file_names: list[str]) -> Crops:
    """From N x H x W x C images."""
    return Crops(torch.from_numpy(images).permute(0, 3, 1, 2), torch.from_numpy(labels), file_names)


def _for_sending(item: dict[str, Crops] | DecError) -> dict[str, Crops] | DecError:
    """A worker that finds shared memory full drops its item, and the trainer waits for ever.

    Docker gives 64 MB. So it is used only while all workers on the machine would fit in at once.
    """
    if isinstance(item, DecError) or not os.path.isdir(_SHARED_MEMORY):
        return item
    worker: Any = get_worker_info()
    size = sum(crops.images.nbytes + crops.labels.nbytes for crops in item.values())
    most_workers = max(worker.num_workers, os.cpu_count() or 1)
    if shutil.disk_usage(_SHARED_MEMORY).free > 2 * size * most_workers:
        return item
    return {role: _PipedCrops(**vars(crops)) for role, crops in item.items()}


def _prepare_worker(worker: int) -> None:
    cv2.setNumThreads(0)
    # These reach a whole job. A worker must outlive the step that the trainer finishes and saves.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for number in stop_signals():
        signal.signal(number, lambda *_: signal.alarm(_GRACE_SECONDS))
