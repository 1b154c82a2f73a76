"""From parsed arguments to the library. Each command imports only what it needs."""

import inspect
import json
import re
from argparse import Namespace
from os.path import exists
from typing import Any

from dec.errors import DecError


def load_plugins(args: Namespace) -> None:
    for file in args.plugin:
        from dec.api import load_plugin

        load_plugin(file)


def demo_command(args: Namespace) -> int:
    from dec.pipeline.demo import run_demo
    from dec.report import refresh_report

    refresh_report(run_demo(args.output, args.settings, args.overwrite, args.devices), args.devices)
    return 0


def run_command(args: Namespace) -> int:
    from dec.api import run

    run(**{name: getattr(args, name) for name in inspect.signature(run).parameters})
    return 0


def distill_command(args: Namespace) -> int:
    args.settings = ["DEC.TEACHER", args.model, *args.settings]
    return run_command(args)


def report_command(args: Namespace) -> int:
    from dec.report import write_report

    write_report(args.run, args.output, args.device)
    return 0


def predict_command(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.inference import Predictor
    from dec.inference.files import predict_files
    from dec.utils.memory import keep_freed_memory

    keep_freed_memory()
    is_key = [bool(re.fullmatch(r"[A-Z_]+(\.[A-Z_]+)+", x)) and not exists(x) for x in args.inputs]
    inputs = args.inputs[: [*is_key, True].index(True)] or args.inputs
    settings = parse_overrides(args.inputs[len(inputs) :])
    predictor = Predictor.load(args.model, args.device, args.mixed, settings)
    options = _kinds(args), args.every, bool(settings.get("MODEL.VALUE_RANGE"))
    return int(predict_files(predictor, inputs, args.output, *options) > 0)


def divide_command(args: Namespace) -> int:
    from dec.data import get_datasets
    from dec.division import Division
    from dec.inference.exchange import divide_labels, division_in

    cfg = _config_with_classes(args)
    if not (args.model or args.config_file):
        cfg.DEC.DIVISION = "B+V+H+T"
    division = division_in(args.model) if args.model else Division.from_config(cfg)
    if division is None:
        raise DecError(f"{args.model or args.config_file} has no division into categories.")
    divide_labels(get_datasets(args.dataset), division, args.output)
    return 0


def fuse_command(args: Namespace) -> int:
    from dec.inference.exchange import fuse_folders
    from dec.utils.memory import keep_freed_memory

    keep_freed_memory()
    return int(fuse_folders(args.model, args.masks, args.output, _kinds(args), args.device) > 0)


def export_command(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.inference import Predictor
    from dec.inference.export import export_onnx

    predictor = Predictor.load(args.model, "cpu", settings=parse_overrides(args.settings))
    export_onnx(predictor, args.output, args.size, args.sample or ())
    return 0


def submit_command(args: Namespace) -> int:
    from dec.division import Category
    from dec.inference import Predictor
    from dec.inference.submission import Submission

    if bool(args.check) == bool(args.model or args.predictions):
        raise DecError("--output needs --model or --predictions, and --check takes neither.")
    submission = Submission(args.server, args.partial)
    if args.check:
        submission.validate(args.check)
    elif args.predictions:
        classes = Category.from_config(_config_with_classes(args)).labels
        submission.from_predictions(args.predictions, classes, args.output)
    else:
        submission.from_model(Predictor.load(args.model, args.device, mixed=False), args.output)
    return 0


def score_command(args: Namespace) -> int:
    from dec.data import get_datasets
    from dec.division import Category
    from dec.evaluation import score_predictions
    from dec.evaluation.protocols import get_protocol
    from dec.evaluation.tables import print_scores

    cfg = _config_with_classes(args)
    dataset, *others = get_datasets(args.val, split="val")
    if others:
        raise DecError(f"{args.val} joins several datasets. Score them one at a time.")
    has_classes = args.model or cfg.CLASSES.NAMES or cfg.MODEL.CATEGORY
    category = Category.from_config(cfg) if has_classes else None
    scores = score_predictions(
        dataset, args.predictions, category, get_protocol(args.protocol), cfg.MODEL.SOURCE_CLASSES
    )
    if args.json:
        print(json.dumps(scores, indent=2))
    else:
        print_scores({"IoU": {dataset.name: scores}})
    return 0


def check_command(args: Namespace) -> int:
    from dec.classes import Classes
    from dec.data.check import check

    cfg, reports = _config_with_classes(args), []
    classes = Classes.from_config(cfg) if args.model or cfg.CLASSES.NAMES else None
    for name in args.datasets:
        for report in check(name, classes, args.output, cfg.DATASETS.FRAME_STRIDE):
            reports.append(report)
            if not args.json:
                report.show()
    if args.json:
        print(json.dumps([report.as_json() for report in reports], indent=2))
    return int(not all(report.is_sound for report in reports))


def import_command(args: Namespace) -> int:
    from dec.config.files import parse_overrides
    from dec.modeling import save_model
    from dec.modeling.published import import_checkpoint
    from dec.utils.console import say

    model = import_checkpoint(args.checkpoint, parse_overrides(args.settings))
    if args.output.exists() and (not args.overwrite or args.output.samefile(args.checkpoint)):
        raise DecError(f"{args.output} exists. Choose another file, or give --overwrite.")
    save_model(model, args.output)
    parts = (type(part).__name__ for part in (model, model.backbone, model.head))
    say("Wrote {}: {}, a {} under a {}.".format(args.output, *parts))
    return 0


def table_command(args: Namespace) -> int:
    from dec.pipeline.experiments import Experiments

    experiments = Experiments(
        args.table, args.output, args.store, args.seeds, args.row or [], args.settings
    )
    if args.dry_run:
        experiments.preview()
        return 0
    if not args.collect:
        experiments.run(args.overwrite, args.devices)
    print(experiments.summary().render(args.format), end="")
    return 0


def _kinds(args: Namespace) -> list[str]:
    return list(dict.fromkeys(args.write or ["indices"]))


def _config_with_classes(args: Namespace) -> Any:
    if args.model:
        from dec.modeling.model_file import read_model_config

        return read_model_config(args.model)
    from dec.config import load_config

    return load_config(args.config_file)
