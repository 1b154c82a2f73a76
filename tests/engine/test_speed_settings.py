"""What saves time or memory must leave the result as it is."""

import json
import os
import subprocess
import sys

import pytest
import torch
from detectron2.engine.hooks import CallbackHook
from torch.utils._python_dispatch import TorchDispatchMode

from dec import DecError
from dec.engine import Trainer
from dec.engine.compilation import compile_parts
from dec.engine.passes import PassRunner
from dec.modeling import load_model
from dec.pipeline.training_script import train
from helpers import ROOT, dump_config, tiny_config

TRAIN_NET = ROOT / "tools/train_net.py", "--config-file"
METHODS = {
    "ADAPTATION.METHODS": ["DACS", "MIC", "FeatureDistance"],
    "ADAPTATION.MIC.PATCH": 8,
    "ADAPTATION.CONFIDENCE": 0.3,
    "SOLVER.OPTIMIZER": "SGD",
    "SOLVER.BASE_LR": 0.001,
}
HRDA = METHODS | {
    "MODEL.META_ARCHITECTURE": "HRDA",
    "MODEL.BACKBONE.NAME": "build_mit_backbone",
    "MODEL.MIT.WIDTHS": [8, 8, 10, 16],
    "MODEL.MIT.DEPTHS": [1, 1, 1, 1],
    "MODEL.SEM_SEG_HEAD.NAME": "DAFormerHead",
    "MODEL.SEM_SEG_HEAD.IN_FEATURES": ["res2", "res5"],
    "MODEL.SEM_SEG_HEAD.EMBED_DIM": 8,
    "MODEL.SEM_SEG_HEAD.CONVS_DIM": 8,
    "MODEL.HRDA.DETAIL_SIZE": [32, 32],
    "MODEL.HRDA.ATTENTION_DIM": 8,
    "INPUT.CROP.SIZE": [48, 64],
}
# Without these, a result depends on how the batch is split.
NO_BATCH_EFFECTS = {
    "MODEL.BACKBONE.FREEZE_NORM": True,
    "MODEL.SEM_SEG_HEAD.NORM": "FrozenBN",
    "MODEL.SEM_SEG_HEAD.ASPP_DROPOUT": 0,
    "ADAPTATION.METHODS": ["DACS", "MIC"],
    "SOLVER.IMS_PER_BATCH": 4,
}


@pytest.fixture
def trainer(scenes, tmp_path):
    return lambda settings: Trainer(tiny_config(scenes, tmp_path / "out", settings))


def first_gradient(training):
    found = []

    def note(*_):
        found.append(torch.cat([p.grad.flatten() for p in training.model.parameters()]))

    training.optimizer.register_step_pre_hook(note)
    training.train()
    return found[0]


def floats(model):
    return {name: x for name, x in model.state_dict().items() if x.is_floating_point()}


@pytest.mark.parametrize("settings", [METHODS, HRDA])
def test_the_mixed_precision_gradient_is_near_the_float32_one(trainer, settings):
    # MIC's holes in an untrained MiT put LayerNorm at zero variance, where no gradient is stable.
    settings = settings | {"SOLVER.MAX_ITER": 1, "ADAPTATION.METHODS": ["DACS", "FeatureDistance"]}
    exact, mixed = (
        trainer(settings | {"INPUT.CROP.SIZE": [48, 96]}),
        trainer(settings | {"INPUT.CROP.SIZE": [48, 96]}),
    )
    mixed.autocast = lambda: torch.autocast("cpu", torch.bfloat16)  # emulated, if need be
    exact, mixed = first_gradient(exact), first_gradient(mixed)
    assert 0 < (mixed - exact).norm() / exact.norm() < 0.2


@pytest.mark.parametrize("settings", [METHODS, HRDA])
def test_checkpointed_activations_give_the_same_model_from_less_memory(trainer, settings):
    models, saved = [], []
    for enabled in (False, True):
        training = trainer(settings | {"SOLVER.CHECKPOINT_ACTIVATIONS": enabled})
        saved.append([])
        keep = torch.autograd.graph.saved_tensors_hooks(
            lambda x: saved[-1].append(x.nbytes) or x, lambda x: x
        )
        with keep:
            models.append(floats(training.train()))
    for name, tensor in models[0].items():
        torch.testing.assert_close(models[1][name], tensor, rtol=0, atol=1e-5)
    assert sum(saved[1]) < sum(saved[0]) / 2


def test_accumulated_gradients_equal_the_whole_batchs(trainer):
    settings = METHODS | NO_BATCH_EFFECTS
    whole, accumulated = (trainer(settings | {"SOLVER.MICRO_BATCH": size}) for size in (0, 3))
    torch.testing.assert_close(floats(accumulated.train()), floats(whole.train()))
    torch.testing.assert_close(accumulated.batch.metrics, whole.batch.metrics)


@pytest.mark.parametrize("settings", [METHODS | {"DATASETS.TEST": []}, HRDA])
def test_a_step_compiles_without_a_graph_break_and_only_once(trainer, settings):
    torch.compiler.reset()
    graphs, counts, training = [], [], trainer(settings)
    for model in (training.model, training.teacher):
        compile_parts(model, backend=lambda graph, _: graphs.append(graph) or graph, fullgraph=True)
    training.register_hooks([CallbackHook(after_step=lambda _: counts.append(len(graphs)))])
    torch.testing.assert_close(floats(training.train()), floats(trainer(settings).train()))
    assert counts[0] == counts[-1] >= 5


@pytest.mark.parametrize(
    "settings", [HRDA, {"MODEL.META_ARCHITECTURE": "SharedDEC", "DEC.DIVISION": "BT+VH"}]
)
def test_passes_have_fixed_shapes_and_a_step_never_waits_for_the_device(trainer, settings):
    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            shapes = [x.shape for x in arguments if isinstance(x, torch.Tensor)]
            seen.append((operation.__name__.split(".")[0], shapes))
            return operation(*arguments, **(options or {}))

    def run(batch):
        start = len(seen)
        metrics = PassRunner.run(training.passes, batch)
        passes.append(seen[start:])
        return metrics

    seen, passes, ends = [], [], []
    training = trainer(settings | {"SOLVER.OPTIMIZER": "AdamW", "DATASETS.TEST": []})
    training.passes.run = run
    training.register_hooks([CallbackHook(after_step=lambda _: ends.append(len(seen)))])
    with Watch():
        training.train()
    operations = {name for name, _ in seen[ends[0] : ends[1]]}  # the second step's
    assert {"convolution_backward", "_fused_adamw_"} <= operations
    assert not operations & {
        "_local_scalar_dense",
        "nonzero",
        "_unique2",
        "masked_select",
        "bincount",
    }
    assert passes[1] == passes[2]
    assert "lift_fresh" not in dict(passes[1])  # a list made a tensor, which a GPU would wait for


def test_hrda_calls_an_encoder_without_batch_norm_once_a_pass(trainer):
    training, sizes = trainer(HRDA | {"MODEL.HRDA.DETAIL_SIZE": [24, 32], "SOLVER.MAX_ITER": 1}), []
    training.model.backbone.register_forward_pre_hook(lambda _, x: sizes.append(len(x[0])))
    training.train()
    assert sizes[-3:] == [4, 4, 4]  # two contexts and two details


def test_running_out_of_memory_names_the_setting(trainer):
    training = trainer({})
    training.register_hooks(
        [CallbackHook(before_step=lambda _: torch.empty(2**60, dtype=torch.uint8))]
    )
    with pytest.raises(DecError, match=r"out of memory.*SOLVER\.CHECKPOINT_ACTIVATIONS"):
        training.train()


def torchrun(*arguments):
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node", "2"]
    command += [
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
        "--local-addr",
        "127.0.0.1",
    ]
    command += arguments
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    assert done.returncode == 0, done.stderr


# A group that is still alive at exit aborts its process now and then, after the work is done.
WATCHING_THE_GROUP = """
import sys, weakref
import torch.distributed as dist
from dec.cli.train_net import main

destroy, groups = dist.destroy_process_group, []
dist.destroy_process_group = lambda: (groups.append(weakref.ref(dist.group.WORLD)), destroy())
status = main()
assert [group() for group in groups] == [None]
sys.exit(status)
"""


def test_two_processes_equal_one_with_the_doubled_batch(scenes, tmp_path):
    settings = (
        METHODS | NO_BATCH_EFFECTS | {"SOLVER.EMA.KEEP_TEACHER": True, "SOLVER.EMA.DECAY": 0.5}
    )
    settings["MODEL.RESNETS.OUT_FEATURES"] = ["res2", "res3"]  # the head leaves res3 unused
    scores = train(tiny_config(scenes, tmp_path / "one", settings))
    (tmp_path / "a.yaml").write_text(dump_config(tiny_config(scenes, tmp_path / "two", settings)))
    (script := tmp_path / "train.py").write_text(WATCHING_THE_GROUP)
    torchrun(script, "--config-file", tmp_path / "a.yaml", "SOLVER.MICRO_BATCH", "1")
    torch.testing.assert_close(*(floats(load_model(tmp_path / name)) for name in ("one", "two")))
    [shared] = json.loads((tmp_path / "two/scores.json").read_text())["scores"].values()
    assert shared["mIoU"] == pytest.approx(scores["val"]["mIoU"], abs=0.01)
    assert shared["protocol"]["images"] == 3


def test_two_processes_share_the_caching_of_masks(finished_run, tmp_path):
    torchrun(*TRAIN_NET, finished_run / "masks/config.yaml", "OUTPUT_DIR", tmp_path)
    ours, theirs = (
        {path.name: path.read_bytes() for path in folder.glob("masks/*/*.png")}
        for folder in (tmp_path, finished_run / "masks")
    )
    assert len(ours) == 12
    assert ours == theirs


RANKS_SCRIPT = """
import copy, sys, torch
from timm.layers import BatchNormAct2d
from torch.distributed import get_rank
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from dec import load_config
from dec.distributed import gather, join_torchrun, leave
from dec.engine import Trainer
from dec.engine.shared_norm import SharedBatchNorm

join_torchrun("cpu")
trainer, reductions = Trainer(load_config(sys.argv[1])), []
trainer.passes.losses.register_comm_hook(
    None, lambda state, bucket: reductions.append(bucket.index()) or allreduce_hook(state, bucket)
)
if get_rank() == 1:  # this process alone runs out of memory, in its first pass
    trainer.updater.backward = lambda *_: (
        delattr(trainer.updater, "backward"), torch.empty(2**60, dtype=torch.uint8)
    )
trainer.train()
assert trainer.passes.checkpoints
assert reductions.count(0) == trainer.max_iter, reductions
torch.testing.assert_close(*gather(trainer.teacher.state_dict()), rtol=0, atol=0)
assert not torch.equal(*gather(trainer.batch.source.images))
del trainer

# Shared batch norm on each half of a batch equals timm's, with its activation, on the whole.
torch.manual_seed(0)
whole, own = torch.randn(4, 3, 5, 6) * 3 + 10, slice(2 * get_rank(), 2 * get_rank() + 2)
direction, plain = torch.randn_like(whole.requires_grad_()), BatchNormAct2d(3)
torch.nn.init.normal_(plain.weight)
shared = SharedBatchNorm(copy.deepcopy(plain))
compiled = torch.compile(shared, backend="aot_eager", fullgraph=True)
found, expected = compiled(whole[own]), plain(whole)
torch.testing.assert_close(found, expected[own])
torch.testing.assert_close(shared.state_dict(), plain.state_dict())
ours = torch.autograd.grad(found, [whole, *shared.parameters()], direction[own])
theirs = torch.autograd.grad(expected, [whole, *plain.parameters()], direction)
torch.testing.assert_close([sum(gather(x)) for x in ours], list(theirs))
shared.track_running_stats = False  # as in the teacher
found = shared(whole[own].bfloat16())
torch.testing.assert_close(found, expected[own].bfloat16(), rtol=0, atol=0.05)
torch.testing.assert_close(shared.state_dict(), plain.state_dict())
leave()
"""


def test_ranks_draw_other_samples_reduce_once_a_step_and_share_teacher_and_batch_norm(
    scenes, tmp_path
):
    (tmp_path / "a.yaml").write_text(dump_config(tiny_config(scenes, tmp_path / "out", METHODS)))
    (tmp_path / "ranks.py").write_text(RANKS_SCRIPT)
    torchrun(tmp_path / "ranks.py", tmp_path / "a.yaml")
