import pytest
import torch

from dec.device import choose_device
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
