"""Several processes on one stage."""

import gc
import os
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from detectron2.utils import comm

from dec.device import choose_device

T = TypeVar("T")


def gather(value: T) -> list[T]:
    """Each process's value, by rank."""
    if not dist.is_initialized():
        return [value]
    values: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(values, value)
    return values


def join_torchrun(device_name: str) -> None:
    """Join the processes that torchrun started, as Detectron2's `launch` does for its own."""
    if device_name != "cpu" and torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl" if choose_device(device_name).type == "cuda" else "gloo")
    local_group, _ = dist.new_subgroups(int(os.environ["LOCAL_WORLD_SIZE"]))
    comm._LOCAL_PROCESS_GROUP = local_group  # Detectron2 0.6 has no public way to set it


def leave() -> None:
    """End the groups now: a thread of theirs that outlives the interpreter aborts the process."""
    if dist.is_initialized():
        comm.synchronize()
        comm._LOCAL_PROCESS_GROUP = None
        gc.collect()
        dist.destroy_process_group()
