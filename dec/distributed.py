"""Several processes on one stage."""

import gc
import os
from datetime import timedelta
from typing import Any, TypeVar

import torch.distributed as dist
from detectron2.utils import comm

from dec.device import choose_device, default_device
from dec.errors import DecError

T = TypeVar("T")
TIMEOUT = timedelta(days=2)  # processes wait while one alone does a stage, or reads a dataset


def gather(value: T) -> list[T]:
    """Each process's value, by rank."""
    if not dist.is_initialized():
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def join_torchrun(device_name: str) -> None:
    """Join the processes that torchrun started, as Detectron2's `launch` does for its own."""
    if device_name == "mps":
        raise DecError("Processes cannot share a stage on mps. Run it without torchrun.")
    has_gpu = device_name != "cpu" and default_device() == "cuda"
    own = choose_device(f"cuda:{os.environ['LOCAL_RANK']}" if has_gpu else device_name)
    backend = "nccl" if own.type == "cuda" else "gloo"
    dist.init_process_group(backend, timeout=TIMEOUT)


def local_size() -> int:
    """The number of processes on this machine."""
    by_torchrun = dist.is_initialized() and os.environ.get("LOCAL_WORLD_SIZE")
    return int(by_torchrun or comm.get_local_size())


def leave() -> None:
    """End the groups now: a thread of theirs that outlives the interpreter aborts the process."""
    if dist.is_initialized():
        comm.synchronize()
        comm._get_global_gloo_group.cache_clear()  # it would keep a group and its threads alive
        gc.collect()
        dist.destroy_process_group()
