"""The body of tools/train_net.py."""

import multiprocessing
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from dec.cli.flags import add_plugin_flag, load_plugins
from dec.cli.guard import guarded
from dec.errors import DecError


def main(argv: Sequence[str] | None = None) -> int:
    return guarded(lambda: _launch(argv), resumes=True)


def _launch(argv: Sequence[str] | None) -> int:
    import torch
    from detectron2.engine import default_argument_parser, launch

    from dec.distributed import TIMEOUT

    parser = default_argument_parser(
        epilog="Training always continues from its checkpoint, with or without --resume: the "
        "result is that of an uninterrupted run."
    )
    parser.add_argument("--overwrite", action="store_true", help="replace work that is out of date")
    add_plugin_flag(parser)
    args = parser.parse_args(argv)
    if not args.config_file and not args.eval_only:
        parser.error("--config-file is required")
    if "LOCAL_RANK" in os.environ:  # torchrun has started the processes
        _process(args)
        return 0
    if args.num_gpus * args.num_machines > 1 and args.num_gpus > torch.cuda.device_count():
        raise DecError(
            f"--num-gpus is {args.num_gpus}, but PyTorch finds {torch.cuda.device_count()}."
        )
    try:
        launch(
            _process,
            args.num_gpus,
            args.num_machines,
            args.machine_rank,
            args.dist_url,
            (args,),
            TIMEOUT,
        )
    finally:  # a signal to this process alone must stop the others too; they save first
        for process in multiprocessing.active_children():
            process.terminate()
    return 0


def _process(args: Namespace) -> None:
    if status := guarded(lambda: _work(args), resumes=not args.eval_only):
        sys.exit(status)


def _work(args: Namespace) -> int:
    from detectron2.utils import comm

    from dec.config import load_config
    from dec.config.relocation import record_beside
    from dec.data.media.listing import STAGE_FILE
    from dec.distributed import join_torchrun, leave
    from dec.pipeline.eval_only import evaluate
    from dec.pipeline.folders import RESULTS_FILE
    from dec.pipeline.training_script import train
    from dec.report import refresh_report
    from dec.utils.console import console

    load_plugins(args)
    cfg = load_config(args.config_file, args.opts)
    if "LOCAL_RANK" in os.environ:
        join_torchrun(cfg.MODEL.DEVICE)
    console.quiet = not comm.is_main_process()
    if args.eval_only:
        evaluate(cfg, args.config_file)
    else:
        record = record_beside(Path(args.config_file))
        train(cfg, args.overwrite, is_stage=record is not None and record.name == STAGE_FILE)
    reports = comm.is_main_process() and not args.eval_only
    leave()
    if reports and Path(cfg.OUTPUT_DIR, RESULTS_FILE).expanduser().exists():
        refresh_report(cfg)
    return 0
