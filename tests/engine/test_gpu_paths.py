"""What only a GPU would lead to, brought about on a CPU."""

import shutil
from types import SimpleNamespace

import pytest
import torch

from benchmarks.gpu_check import cli as gpu_check
from benchmarks.gpu_check import first_steps
from dec import DecError
from dec.config import config_from
from dec.data import loader
from dec.engine import Trainer, compilation
from dec.engine.checkpoint import load_checkpoint, save_checkpoint
from dec.engine.shared_norm import SharedBatchNorm, unshared
from dec.engine.updates import Updater
from dec.pipeline.stages.training import Train
from helpers import tiny_config

CPU = torch.device("cpu")
DACS = {"ADAPTATION.METHODS": ["DACS"], "SOLVER.MAX_ITER": 2}
ADVERSARIAL = {
    "PROJECTS": ["dha"],
    "ADAPTATION.METHODS": ["AdaptSeg"],
    "DHA.ADAPT.DISCRIMINATOR_WIDTH": 2,
    "SOLVER.MAX_ITER": 2,
}


@pytest.fixture
def trainer(scenes, tmp_path):
    config_from({"PROJECTS": ["dha"]})  # it declares the project's keys
    return lambda settings: Trainer(
        tiny_config(scenes, tmp_path / "out", settings | {"DATASETS.TEST": []})
    )


@pytest.fixture
def _float16(monkeypatch):
    monkeypatch.setattr("dec.device.half_type", lambda _: torch.float16)


@pytest.mark.usefixtures("_float16")
def test_float16_keeps_a_tiny_gradient_of_several_passes_and_skips_an_overflow():
    weight = torch.nn.Parameter(torch.zeros(1000))
    optimizer = torch.optim.SGD([weight], lr=1e9, momentum=0.9, fused=True)
    updater = Updater(optimizer, CPU, mixed=True)
    updater.backward([weight.half().float().sum() * 2])  # 2 x 65,536 is beyond float16
    updater.step()
    assert not weight.any()
    assert not optimizer.state[weight]["momentum_buffer"].any()
    for _ in range(2):
        updater.backward([weight.half().float().sum() * 1e-8], share=0.5)  # 0 in float16
    updater.step()
    torch.testing.assert_close(weight.detach(), torch.full([1000], -10.0), rtol=1e-3, atol=0)


@pytest.mark.usefixtures("_float16")
def test_a_resume_keeps_the_scales_of_the_student_and_the_discriminators(trainer, tmp_path):
    def scales(training):
        updaters = training.updater, training.methods[0].discriminators.updater
        return [updater.scaler.get_scale() for updater in updaters]

    settings = ADVERSARIAL | {"SOLVER.AMP.ENABLED": True, "SOLVER.CHECKPOINT_PERIOD": 1}
    whole = trainer(settings)
    for updater, scale in [
        (whole.updater, 2.0**40),
        (whole.methods[0].discriminators.updater, 8.0),
    ]:
        updater.load_state_dict(updater.state_dict() | {"scale": scale})
    whole.train()
    resumed = trainer(settings)
    assert (resumed.start_iter, scales(resumed)) == (1, [2**39, 8])
    resumed.train()
    assert scales(resumed) == scales(whole) == [2**38, 8]
    ours, theirs = (x.methods[0].discriminators.network.state_dict() for x in (resumed, whole))
    torch.testing.assert_close(ours, theirs, rtol=0, atol=0)

    state = load_checkpoint(path := tmp_path / "out/checkpoint.pt")
    del state["scaler"]  # as in a checkpoint from another precision
    save_checkpoint(state, path)
    assert scales(trainer(settings))[0] == 2**16


@pytest.mark.parametrize("settings", [DACS, ADVERSARIAL | {"SOLVER.MICRO_BATCH": 1}])
def test_a_step_that_does_not_fit_is_checkpointed_with_the_same_result(trainer, settings, capsys):
    settings = settings | {"MODEL.SEM_SEG_HEAD.NAME": "SegFormerHead"}  # it has dropout
    settings |= {"MODEL.SEM_SEG_HEAD.EMBED_DIM": 8, "MODEL.SEM_SEG_HEAD.CONVS_DIM": 8}
    plain, tight, calls = trainer(settings), trainer(settings), []

    def backward(*arguments):  # the second pass of the second step finds no memory
        calls.append(tight.iter)
        if calls.count(1) == 2:
            raise RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")
        Updater.backward(tight.updater, *arguments)

    tight.updater.backward = backward
    torch.testing.assert_close(tight.train().state_dict(), plain.train().state_dict())
    torch.testing.assert_close(tight.batch.metrics, plain.batch.metrics)
    assert (tight.passes.checkpoints, plain.passes.checkpoints) == (True, False)
    assert capsys.readouterr().err.count("activations are now recomputed") == 1


def test_a_step_that_does_not_fit_even_then_names_the_next_settings(trainer):
    training = trainer({})
    training.updater.backward = lambda *_: torch.empty(2**60, dtype=torch.uint8)
    with pytest.raises(DecError, match=r"out of memory\. Lower SOLVER\.MICRO_BATCH"):
        training.train()


@pytest.mark.parametrize(("free", "is_shared"), [(0, False), (2**40, True)])
def test_workers_use_shared_memory_only_if_it_has_room(trainer, monkeypatch, free, is_shared):
    monkeypatch.setattr(loader, "_SHARED_MEMORY", "/")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=free))
    [found], [expected] = (
        list(trainer(DACS | {"DATALOADER.NUM_WORKERS": count}).load(range(1))) for count in (1, 0)
    )
    for role, crops in expected.items():
        assert found[role].images.is_shared() == is_shared
        assert found[role].file_names == crops.file_names
        torch.testing.assert_close(found[role].images, crops.images, check_stride=True)
        torch.testing.assert_close(found[role].labels, crops.labels)


@pytest.mark.parametrize(("capability", "compiles"), [((6, 1), False), ((7, 0), True)])
def test_cards_before_volta_are_not_compiled_for(scenes, monkeypatch, capability, compiles):
    monkeypatch.setattr(compilation.importlib.util, "find_spec", lambda _: True)
    monkeypatch.setattr(shutil, "which", lambda _: "gcc")
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    cfg = tiny_config(scenes, "", {"SOLVER.MAX_ITER": 5000})
    assert compilation.should_compile(cfg, torch.device("cuda")) == compiles


def test_the_trial_step_compiles_and_a_failure_names_the_setting(scenes, tmp_path, monkeypatch):
    def broken(*_):
        raise OSError("no compiler")

    def compile_loss(model):
        model.loss = torch.compile(model.loss, backend=broken)

    monkeypatch.setattr(compilation, "compile_parts", compile_loss)
    cfg = tiny_config(scenes, tmp_path, {"SOLVER.COMPILE": "always", "DATASETS.TEST": []})
    with pytest.raises(DecError, match=r"no compiler.*SOLVER\.COMPILE never"):
        Train(cfg).trial_run()


def test_a_process_can_rehearse_alone_on_one_images_pooled_map(monkeypatch):
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda: 2)
    norm = SharedBatchNorm(torch.nn.BatchNorm2d(3))  # as in ResNeSt, or a pyramid pooling head
    with unshared(norm):
        norm(torch.ones(1, 3, 1, 1)).sum().backward()
    assert norm.bias.grad.tolist() == [1, 1, 1]


def test_the_gpu_check_tells_a_wrong_gradient_from_a_right_one(tmp_path, monkeypatch):
    def table(*arguments):
        status = gpu_check.main(["--device", "cpu", "--output", str(tmp_path / "a.md"), *arguments])
        return status, (tmp_path / "a.md").read_text()

    monkeypatch.setattr(first_steps, "precisions_of", lambda _: ["float16"])
    monkeypatch.setitem(first_steps._COMMON, "INPUT.CROP.SIZE", [16, 32])
    monkeypatch.setitem(first_steps._COMMON, "SOLVER.IMS_PER_BATCH", 1)
    status, text = table("shared-dec", "prediction")
    assert (status, text.count("| shared-dec | ok | float16 ")) == (0, 1)
    assert "| prediction | skipped | it needs the demo's model |" in text
    assert "| demo | skipped | no time left |" in table("--minutes", "0")[1]

    monkeypatch.setattr(torch.amp.GradScaler, "scale", _forgetting_to_scale)
    status, text = table("shared-dec")
    assert (status, text.count("| shared-dec | FAILED | float16 ")) == (1, 1)


def _forgetting_to_scale(scaler, loss, scale=torch.amp.GradScaler.scale):
    scale(scaler, loss)
    return loss
