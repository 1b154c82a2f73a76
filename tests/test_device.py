from types import SimpleNamespace

import pytest
import torch

from dec.device import choose_device, gradient_scaler, half_type, mixed_precision, predicting
from dec.errors import DecError


@pytest.fixture
def _unusable_gpu(tmp_path, monkeypatch):
    tool = tmp_path / "nvidia-smi"
    tool.write_text("#!/bin/sh\necho 'GPU 0: Test Card (UUID: GPU-0)'\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)


@pytest.mark.usefixtures("_unusable_gpu")
def test_a_gpu_that_pytorch_cannot_use_is_an_error():
    with pytest.raises(DecError, match="This machine has a GPU"):
        choose_device("auto")


@pytest.mark.usefixtures("_unusable_gpu")
def test_the_cpu_can_still_be_chosen(monkeypatch):
    assert choose_device("cpu").type == "cpu"
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert choose_device("auto").type == "cpu"


@pytest.mark.parametrize("name", ["cuda", "gpu"])
def test_a_device_that_is_not_there(name):
    with pytest.raises(DecError, match=name):
        choose_device(name)


@pytest.fixture
def gpus(monkeypatch):
    """Two GPUs that work unless there is a `fault`. `chosen` lists those made current."""
    state = SimpleNamespace(chosen=[], fault=None)

    def ones(*_, device):
        if state.fault:
            raise RuntimeError(state.fault)
        return torch.tensor(1)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", state.chosen.append)
    monkeypatch.setattr(torch, "ones", ones)
    return state


def test_a_numbered_gpu_becomes_the_current_one(gpus):
    assert [choose_device("cuda:1")] == gpus.chosen == [torch.device("cuda:1")]
    with pytest.raises(DecError, match="the last GPU here is cuda:1"):
        choose_device("cuda:2")


def test_processes_of_one_stage_keep_their_own_gpus(gpus, monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    assert (choose_device("cuda:0"), gpus.chosen) == (torch.device("cuda"), [])


@pytest.mark.parametrize(
    ("fault", "advice"),
    [
        ("CUDA error: out of memory", "Other programs"),
        ("CUDA error: CUDA-capable device(s) is/are busy or unavailable", "Other programs"),
        ("CUDA error: no kernel image is available for execution on the device", "Install"),
    ],
)
def test_a_full_gpu_is_told_from_a_wrong_build(gpus, fault, advice):
    gpus.fault = fault
    with pytest.raises(DecError, match=advice):
        choose_device("cuda")


@pytest.mark.parametrize(("native", "half"), [(True, torch.bfloat16), (False, torch.float16)])
def test_a_gpu_without_bfloat16_gets_float16(monkeypatch, native, half):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: native)
    assert half_type(torch.device("cuda")) == half


def test_mps_is_accepted_where_there_is_one_and_stays_in_float32(monkeypatch):
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    with pytest.raises(DecError, match="finds no Apple GPU"):
        choose_device("mps")
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    with mixed_precision(device := choose_device("mps"), True):
        assert (device.type, torch.is_autocast_enabled("mps")) == ("mps", False)
    assert not gradient_scaler(device, True).is_enabled()


def test_prediction_does_not_round_convolutions_to_tf32():
    with predicting(torch.device("cpu")):
        assert not torch.backends.cudnn.allow_tf32
    assert torch.backends.cudnn.allow_tf32
